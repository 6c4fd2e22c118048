"""texture.py: texture features, selection and KPCA, on simulated speckle."""

import tracemalloc

import numpy as np
from common import timed
from skimage.feature import graycomatrix, graycoprops, local_binary_pattern
from threadpoolctl import threadpool_limits

from lesionboard.data.phantoms import LOOKS, simulate
from lesionboard.features.texture import FAMILIES, lbp, texture_features
from lesionboard.features.texture.microstructure import microstructure_features
from lesionboard.learners.codebook import fit_codebook
from lesionboard.learners.kpca import LandmarkKernelPCA
from lesionboard.learners.selection import SELECTORS
from lesionboard.runtime import in_threads

random = np.random.default_rng(0)
images = [simulate(LOOKS["metastasis"], 30, random)[0] for _ in range(20)]
patches = np.stack(
    [
        images[i % 20][y : y + 56, x : x + 56]
        for i, (x, y) in enumerate(random.integers(136, size=(10_000, 2)))
    ]
)


def glcm(patch):
    matrix = graycomatrix(patch, [1], np.radians([0, 45, 90, 135]), symmetric=True, normed=True)
    names = (
        "contrast",
        "dissimilarity",
        "homogeneity",
        "energy",
        "correlation",
        "variance",
        "entropy",
    )
    return [graycoprops(matrix, name).mean() for name in names]


def patterns(patch):
    codes = [(local_binary_pattern(patch, n, radius), 2**n) for radius, n in lbp.CIRCLES]
    return np.concatenate(
        [np.histogram(code, 100, (0, top))[0] / patch.size for code, top in codes]
    )


with threadpool_limits(1):
    for family, reference in (("glcm", glcm), ("lbp", patterns)):
        slow, expected = timed(
            lambda reference=reference: [reference(patch) for patch in patches[:200]], 2
        )
        quick, found = timed(lambda family=family: texture_features(patches[:200], [family]), 2)
        print(
            f"{family}, one core each: {slow / quick:.1f}x scikit-image, equal: "
            f"{np.allclose(found, expected)}"
        )

    codebook, families = (
        fit_codebook(patches[:100], 250, 0),
        [name for name in FAMILIES if name != "glcm_directional"],
    )

    def whole_vector(chunk):
        return np.hstack(
            [texture_features(chunk, families), microstructure_features(chunk, codebook)]
        )

    seconds, _ = timed(lambda: list(in_threads(whole_vector, np.split(patches, 1000))))
    print(f"the whole vector for 10,000 patches: {seconds:.0f} s")

labels = random.integers(2, size=2000)
x = random.normal(size=(2000, 4000)) + 0.3 * labels[:, None] * (np.arange(4000) < 100)
for name, selector in SELECTORS.items():
    seconds, fitted = timed(lambda selector=selector: selector().fit(x, labels))
    print(
        f"{name} over 4,000 features and 2,000 cases: {seconds:.1f} s, keeps {fitted.support_.sum()}"
    )

x = random.standard_normal((100_000, 400), np.float32)
tracemalloc.start()
seconds, _ = timed(lambda: LandmarkKernelPCA().fit(x).transform(x))
print(
    f"KPCA of 100,000 patches: {seconds:.0f} s, "
    f"{tracemalloc.get_traced_memory()[1] / 2**20:.0f} MB beside its input"
)
