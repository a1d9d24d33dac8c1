"""A fault that needs two knobs and a leftover, from the search to its regression file."""

from kerneldiff.findings import saved

TARGET = """
import kerneldiff as kd

@kd.target(
    "pool2d", kernel_h=1, kernel_w=1, stride_h=1, stride_w=1,
    knobs={"tile": [1, 2, 4], "local": [(1, 1), (2, 1), (4, 2)]},
    where=lambda case: case.tile >= case.local[1],
)
def copy(device, case, src, dst):
    items = -(-src.size // case.tile // case.local[0]) * case.local[0]
    device.build("copy.cl", "copy", {"TILE": case.tile})((items, case.local[1]), case.local, src, dst, src.size)
"""
KERNEL = """
kernel void copy(global const float *src, global float *dst, int n)
{
    const int first = get_global_id(0) * TILE;
    for (int i = first; i < min(first + TILE, n) && get_global_id(1) == 0; ++i)
        dst[i] = src[i] + (FAULT);
}
"""


def test_the_lowest_knobs_are_reported_saved_and_replayed(project, quick_device):
    def write(fault):
        (project.root / "copy.cl").write_text(KERNEL.replace("FAULT", fault))

    project.root.mkdir(exist_ok=True)
    (project.root / "test_copy.py").write_text(TARGET)
    write("TILE > 2 && get_local_size(0) > 1 && n > TILE && n % TILE")
    assert project.fuzz("test_copy.py", "--max-findings=1", cases=200).status == 1
    (finding,) = project.findings
    assert finding["knobs"] == {"tile": 4, "local": [2, 1]}
    assert (finding["case"]["width"], "tile" in finding["case"]) == (5, False)
    assert "tile=4, local=(2, 1)" in finding["message"]
    assert "tile: fails for 4; passes for 1-2" in finding["explanation"]

    (regression,) = project.regressions
    assert "'knobs': {'tile': 4, 'local': [2, 1]}" in regression.read_text()
    assert project.run("replay", regression).status == 1
    assert saved.parse(saved.read(regression), regression).regions[0].passes["local"] == [(1, 1)]
    write("0")
    assert project.run("replay", regression).status == 0
    assert "tile=1-2|4 local=(1, 1)|(2, 1)|(4, 2)" in project.run("list", "test_copy.py").output
