"""The cut-out world's pixels rest on these giving exactly what SciPy gives."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from generators.cutout.masks import bbox_slices, fill_holes, outline_mask


@given(st.integers(0, 999), st.integers(1, 60), st.floats(0.002, 0.7), st.floats(0.5, 5))
def test_they_equal_scipys(seed, height, density, width):
    roll = np.random.default_rng(seed)
    mask = roll.random((height, 47)) < density
    mask[roll.integers(height), roll.integers(47)] = True
    assert np.array_equal(fill_holes(mask), ndimage.binary_fill_holes(mask))
    assert [bbox_slices(mask)] == ndimage.find_objects(mask.astype(np.uint8))

    rim, covered = outline_mask(mask, width)
    line = np.zeros(mask.shape)
    line[rim] = covered
    expected = np.clip(width + 1 - ndimage.distance_transform_edt(~mask), 0, 1) * ~mask
    assert np.array_equal(line, expected)
