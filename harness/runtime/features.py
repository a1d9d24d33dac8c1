"""The optional parts of OpenCL C: which a device has, and which one a compiler's complaint is about.

A feature goes by the name of the macro that announces it.
"""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass

import pyopencl as cl

from ..errors import NO_HALF
from ..model.info import DeviceInfo
from .diagnostics import Diagnostic

HALF, DOUBLE, SUB_GROUPS, IMAGES = "cl_khr_fp16", "cl_khr_fp64", "cl_khr_subgroups", "__IMAGE_SUPPORT__"
GENERIC, INTEGER_DOT = "__opencl_c_generic_address_space", "cl_khr_integer_dot_product"
NON_UNIFORM = "non-uniform work-groups"
# The attributes by which a kernel requires a size of sub-group, with the extensions that define them.
SIZE_ATTRIBUTES = {
    "intel_reqd_sub_group_size": "cl_intel_required_subgroup_size",
    "qcom_reqd_sub_group_size": "cl_qcom_reqd_sub_group_size",
}
WIDTHS = (2, 3, 4, 8, 16)

_REASONS = {
    HALF: NO_HALF,
    DOUBLE: "no double (f64) arithmetic on this device",
    SUB_GROUPS: "no sub-groups on this device",
    IMAGES: "no images on this device",
    GENERIC: "no generic address space (OpenCL C 2.0) on this device",
}
_SYNONYMS = {
    "__opencl_c_fp16": HALF,
    "__opencl_c_fp64": DOUBLE,
    "__opencl_c_subgroups": SUB_GROUPS,
    "__opencl_c_images": IMAGES,
    "__opencl_c_3d_image_writes": "cl_khr_3d_image_writes",
}

_N = "(2|3|4|8|16)"
_ROUNDED = "(_rt[ezpn])?"
_LIMITS = "(DIG|MANT_DIG|(MAX|MIN)(_10)?_EXP|RADIX|MAX|MIN|EPSILON)"
_CONSTANTS = "M_(E|LOG2E|LOG10E|LN2|LN10|PI|PI_2|PI_4|1_PI|2_PI|2_SQRTPI|SQRT2|SQRT1_2)"
_COLLECTIVE = "(reduce|scan_(in|ex)clusive)"
_ARITHMETIC = "(add|min|max|mul|(logical_)?(and|or|xor))"
_BLOCK = "intel_sub_group_block_(read|write)"
# Exact names, so that a misspelt one is never taken for a missing feature.
_BUILT_INS = {
    HALF: f"half{_N}|as_half{_N}?|convert_half{_N}?{_ROUNDED}|(read|write)_imageh|HALF_{_LIMITS}|{_CONSTANTS}_H",
    DOUBLE: f"double{_N}|as_double{_N}?|convert_double{_N}?{_ROUNDED}|DBL_{_LIMITS}|{_CONSTANTS}|HUGE_VAL",
    SUB_GROUPS: "get_(max_)?sub_group_size|get_(enqueued_)?num_sub_groups|get_sub_group_(local_)?id|"
    f"sub_group_(all|any|barrier|broadcast|{_COLLECTIVE}_(add|min|max))|memory_scope_sub_group",
    IMAGES: "(read|write)_image(f|i|ui)|image(1d(_array|_buffer)?|2d(_array)?|3d)_t|sampler_t|"
    "get_image_(width|height|depth|dim|array_size|channel_(data_type|order))",
    "cl_khr_subgroup_shuffle": "sub_group_shuffle(_xor)?",
    "cl_khr_subgroup_shuffle_relative": "sub_group_shuffle_(up|down)",
    "cl_khr_subgroup_ballot": "sub_group_(non_uniform_broadcast|broadcast_first|inverse_ballot|"
    "ballot(_bit_(count|extract)|_(in|ex)clusive_scan|_find_[lm]sb)?)|get_sub_group_(eq|ge|gt|le|lt)_mask",
    "cl_khr_subgroup_non_uniform_vote": "sub_group_(elect|non_uniform_(all|any|all_equal))",
    "cl_khr_subgroup_non_uniform_arithmetic": f"sub_group_non_uniform_{_COLLECTIVE}_{_ARITHMETIC}",
    "cl_khr_subgroup_clustered_reduce": f"sub_group_clustered_reduce_{_ARITHMETIC}",
    "cl_khr_subgroup_rotate": "sub_group_(clustered_)?rotate",
    "cl_intel_subgroups": f"intel_sub_group_shuffle(_down|_up|_xor)?|{_BLOCK}(_ui)?[248]?",
    "cl_intel_subgroups_short": f"{_BLOCK}_us(2|4|8|16)?|intel_sub_group_(broadcast|{_COLLECTIVE}_(add|min|max))",
    "cl_intel_subgroups_char": f"{_BLOCK}_uc(2|4|8|16)?",
    "cl_intel_subgroups_long": f"{_BLOCK}_ul[248]?",
    "cl_intel_subgroup_matrix_multiply_accumulate": r"intel_sub_group_(\w+_){2}matrix_mad_k(8|16|32|64)",
    GENERIC: "to_(global|local|private)|get_fence",
    INTEGER_DOT: "dot_acc_sat|dot(_acc_sat)?_4x8packed_(uu_uint|(ss|us|su)_int)",
    "cl_khr_extended_bit_ops": "bitfield_(insert|extract_(un)?signed)|bit_reverse",
    "cl_arm_integer_dot_product_int8": "arm_dot",
    "cl_arm_integer_dot_product_accumulate_int8": "arm_dot_acc",
    "cl_arm_integer_dot_product_accumulate_saturate_int8": "arm_dot_acc_sat",
    "cl_amd_media_ops": "amd_(pack|unpack[0-3]|bitalign|bytealign|lerp|sad|sad4|sadhi)",
    "cl_amd_media_ops2": "amd_(bfe|bfm|max3|median3|min3|mqsad|msad|qsad|sadd|sadw)",
    "__opencl_c_work_group_collective_functions": f"work_group_(all|any|broadcast|{_COLLECTIVE}_(add|min|max))",
}
# These add overloads to functions that every device has.
_OVERLOADS = {
    "cl_khr_int64_base_atomics": "atom_(add|sub|xchg|inc|dec|cmpxchg)",
    "cl_khr_int64_extended_atomics": "atom_(min|max|and|or|xor)",
    "cl_khr_3d_image_writes": "write_image(f|i|ui|h)",
    "cl_khr_mipmap_image": "read_image(f|i|ui|h)",
    "cl_khr_mipmap_image_writes": "write_image(f|i|ui|h)",
    GENERIC: "atomic_(init|load|store|exchange|compare_exchange_(strong|weak)|fetch_(add|sub|or|xor|and|min|max)|"
    "flag_(test_and_set|clear))(_explicit)?",
    "cl_ext_float_atomics": "atomic_fetch_(add|sub|min|max)(_explicit)?",
}
# Khronos's other extensions of the language, and anything of a vendor's.
_OTHERS = re.compile(
    r"cl_khr_((global|local)_int32_(base|extended)_atomics|byte_addressable_store|depth_images|gl_msaa_sharing|"
    r"srgb_image_writes|image2d_from_buffer|subgroup_(extended_types|named_barrier)|async_work_group_copy_fence|"
    r"extended_async_copies|expect_assume|kernel_clock|work_group_uniform_arithmetic|select_fprounding_mode)|"
    r"cl_(?P<vendor>ext|amd|arm|img|intel|nv|qcom|apple|altera|xilinx|viv|pocl)_\w+|__opencl_c_\w+"
)
_FORBIDS_HALF = re.compile(
    r"(declaring|casting to) .*'[^']*\bhalf\b.* is not allowed|"
    r"(loading directly from|assigning directly to) pointer to type .*\bhalf\b|half precision constant|"
    r"'.*\bhalf'\)? cannot be used as the type of a kernel parameter|.*'[^']*__Reserved_Name\w*half\d"
)
# Without the feature, a pointer that names no address space is a private one.
_NEEDS_GENERIC = re.compile(
    r"__private \w[^'*]*\*.* changes address space of pointer|'generic' type qualifier"
)
_REQUIRES = re.compile(r"\brequires ([^']*)$")
# PoCL 7 says this before it reads the source.
_REFUSED_LANGUAGE = re.compile(r"Build option -cl-std specified OpenCL C version ([23]\.0), ?but device")
# Intel's CPU runtime makes a sub-group of a vector's lanes.
_REFUSED_SIZE = re.compile(
    r'kernel "\w+": (?:Required subgroup size can.t be|(?:Unimplemented .* with v|V)ectorization width) (\d+)'
)
_IGNORED = re.compile(r"(unsupported|unknown) OpenCL extension '(\w+)'|OpenCL extension '(\w+)' unknown")


def reason(feature: str) -> str:
    feature = _SYNONYMS.get(feature, feature)
    what = f"sub-groups ({feature})" if "subgroup" in feature else feature
    return _REASONS.get(feature, f"no {what} on this device")


def is_catalogued(feature: str) -> bool:
    """Whether all the names that it declares are known here."""
    return _SYNONYMS.get(feature, feature) in _BUILT_INS.keys() | _OVERLOADS.keys()


@dataclass(frozen=True)
class Features:
    present: frozenset[str]
    sub_group_sizes: tuple[int, ...] = ()

    @classmethod
    def of(cls, device: cl.Device, info: DeviceInfo) -> "Features":
        names = set(device.extensions.split())
        # Only OpenCL 3 lists its features, and in OpenCL C 2 they are not optional.
        with suppress(cl.Error, AttributeError):
            names.update(feature.name for feature in device.opencl_c_features)
            names |= {NON_UNIFORM} if device.non_uniform_work_group_support else set()
        if device.opencl_c_version.startswith("OpenCL C 2"):
            names |= {"__opencl_c_work_group_collective_functions", GENERIC, NON_UNIFORM}
        names = {_SYNONYMS.get(name, name) for name in names} - {HALF}
        implied = {HALF: info.half, IMAGES: device.image_support, SUB_GROUPS: "cl_intel_subgroups" in names}
        return cls(frozenset(names | {name for name, has in implied.items() if has}), info.sub_group_sizes)

    def lacks(self, name: str) -> bool:
        """False for a name that is no feature, such as a misspelt one."""
        name = _SYNONYMS.get(name, name)
        return name not in self.present and (is_catalogued(name) or bool(_OTHERS.fullmatch(name)))

    def missed_by(self, error: Diagnostic, ignored: Sequence[str] = ()) -> list[str]:
        """The absent features that an error is about. `ignored` are those whose pragma the compiler refused."""
        if language := _REFUSED_LANGUAGE.match(error.message):
            return [f"OpenCL C {language[1]}"]
        if (size := _REFUSED_SIZE.match(error.message)) and int(size[1]) not in self.sub_group_sizes:
            return [f"sub-group size {size[1]}"]
        named = [HALF] * bool(_FORBIDS_HALF.match(error.message)) + ignored_in([error], unknown=False)
        if required := _REQUIRES.search(error.message):
            named += re.findall(r"\w+", required[1])
        named += _declaring(error.undeclared, ignored)
        named += [name for name in ignored if re.fullmatch(_OVERLOADS.get(name, "-"), error.unmatched)]
        named += [GENERIC] * (GENERIC in ignored and bool(_NEEDS_GENERIC.search(error.message)))
        if error.unlinked:
            function, parameters = error.unlinked
            named += _declaring(function, ignored) + [HALF] * bool(re.search("Dh|DF16_", parameters))
        return [_SYNONYMS.get(name, name) for name in named if self.lacks(name)]


def ignored_in(diagnostics: Iterable[Diagnostic], *, unknown: bool = True) -> list[str]:
    """The extensions whose pragma the compiler refused, with or without those that it never heard of."""
    matches = filter(None, (_IGNORED.match(diagnostic.message) for diagnostic in diagnostics))
    return [match[2] or match[3] for match in matches if unknown or match[1] == "unsupported"]


def _declaring(name: str, ignored: Sequence[str]) -> list[str]:
    """The features that declare a name."""
    known = [feature for feature, names in _BUILT_INS.items() if re.fullmatch(names, name)]
    if known or name.startswith("intel_sub_group_"):
        return known
    # A vendor's functions start with its name.
    vendors = (_OTHERS.fullmatch(feature) for feature in ignored if not is_catalogued(feature))
    return [match[0] for match in vendors if match and name.startswith(f"{match['vendor']}_")]
