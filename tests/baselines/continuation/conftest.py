import pytest

from caloarena.baselines.registry import get_entry
from tests.support.continuation import toy_events


@pytest.fixture(scope="package", autouse=True)
def one_thread():
    """These networks are so small that threads would only wait for one another."""
    torch = pytest.importorskip("torch")
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)


@pytest.fixture(scope="package")
def tiny_backbone(tmp_path_factory, one_thread):
    entry, path = get_entry("transformer"), tmp_path_factory.mktemp("backbone") / "tiny.safetensors"
    model = entry.create(
        tokens=16, training_tokens=16, width=16, token_blocks=1, soft_blocks=1, steps=2, batch_size=1, device="cpu"
    )
    entry.save(model.fit(toy_events(2)), path)
    return str(path)
