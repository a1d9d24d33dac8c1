"""The numbers in block-quantised tensors, as the gguf package reads them."""

import gguf
import numpy as np

KINDS = {"q8_0": gguf.GGMLQuantizationType.Q8_0, "q4_0": gguf.GGMLQuantizationType.Q4_0}


def numbers_of(blocks, dtype):
    """gguf is given bytes alone. An f16 scale times a step is exact in its float32."""
    return gguf.dequantize(np.ascontiguousarray(blocks).view(np.uint8), KINDS[dtype]).astype(np.float64)
