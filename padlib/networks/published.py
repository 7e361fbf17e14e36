"""The geometry of well-known networks. docs/api.md gives the sources.

Layers with a 1 x 1 kernel and stride 1 change nothing here, and most are left out.
"""

from padlib.networks.tracing import Layer


def _vgg16() -> list[Layer]:
    layers = []
    for block, convolutions in enumerate([2, 2, 3, 3, 3], start=1):
        layers += [Layer(3, 1, 1, name=f"conv{block}_{i + 1}") for i in range(convolutions)]
        layers.append(Layer(2, 2, name=f"pool{block}"))
    return layers


def _unet() -> list[Layer]:
    def pair(level: str) -> list[Layer]:
        return [Layer(3, name=f"{level} conv{i}") for i in (1, 2)]

    down = [[*pair(f"down{i}"), Layer(2, 2, name=f"down{i} pool")] for i in (1, 2, 3, 4)]
    up = [[Layer(2, 2, name=f"up{i}", transposed=True), *pair(f"up{i}")] for i in (4, 3, 2, 1)]
    return [layer for level in [*down, pair("bottom"), *up] for layer in level]


# name: (the usual input size, the layers)
NETWORKS: dict[str, tuple[int, list[Layer]]] = {
    "alexnet": (
        227,
        [
            Layer(11, 4, name="conv1"),
            Layer(3, 2, name="pool1"),
            Layer(5, 1, "SAME", name="conv2"),
            Layer(3, 2, name="pool2"),
            *(Layer(3, 1, 1, name=f"conv{i}") for i in (3, 4, 5)),
            Layer(3, 2, name="pool5"),
        ],
    ),
    "vgg16": (224, _vgg16()),
    "resnet50_stem": (224, [Layer(7, 2, 3, name="conv1"), Layer(3, 2, 1, name="pool1")]),
    "inception_v3_stem": (
        299,
        [
            Layer(3, 2, name="conv 1a"),
            Layer(3, 1, name="conv 2a"),
            Layer(3, 1, "SAME", name="conv 2b"),
            Layer(3, 2, name="pool 3a"),
            Layer(1, 1, name="conv 3b"),
            Layer(3, 1, name="conv 4a"),
            Layer(3, 2, name="pool 5a"),
        ],
    ),
    "mobilenet_v1": (
        224,
        [Layer(3, 2 if i in (0, 2, 4, 6, 12) else 1, "SAME", name=f"stage {i}") for i in range(14)],
    ),
    "unet": (572, _unet()),
}
