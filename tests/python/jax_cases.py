"""The tests of `blazarr.jax`, which test_jax.py runs in a process of their own."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from ragged_items import corrupt, observation, remove, store_observations

import blazarr as bz


def ramp(length, dtype="float32"):
    return np.arange(length, dtype=dtype)


def total_of(reader, traces):
    def step(total, index):
        traces.append(index)
        data, padding, valid = bz.jax.read(reader, index)
        inside = jnp.arange(data.size) < data.size - padding[0]
        return total + jnp.where(inside & valid, data, 0).sum(), valid

    return lambda: jax.lax.scan(step, jnp.int32(0), jnp.arange(len(reader)))


def test_a_scan_over_a_thousand_ragged_items(tmp_path):
    lengths = np.random.default_rng(0).integers(2, 60, size=1000).tolist()
    paths = [tmp_path / str(k) for k in range(1000)]
    missing, damaged = set(range(3, 1000, 97)), set(range(5, 1000, 131))
    for k in set(range(1000)) - missing:
        bz.create_array(paths[k], data=ramp(lengths[k], "int32"))
    for k in damaged:
        (paths[k] / "c/0").write_bytes(b"not zstd")
    reader, traces, bad = bz.PaddedReader(paths, pad=-1), [], missing | damaged
    total, valid = jax.jit(total_of(reader, traces))()
    assert total == sum(sum(range(n)) for k, n in enumerate(lengths) if k not in bad)
    assert len(traces) == 1
    assert reader.failed_indices == np.flatnonzero(~valid).tolist() == sorted(bad)


def test_the_program_does_not_grow_with_the_items():
    def program(count):
        reader = bz.PaddedReader(["unused"] * count, structures=[ramp(5, "int32")] * count)
        return str(jax.make_jaxpr(total_of(reader, []))())

    few, many = program(10), program(10_000)
    assert few.count("io_callback") == 1
    assert many.replace("10000", "10").split() == few.split()


def test_groups_filler_and_transformations(tmp_path):
    paths = store_observations(tmp_path, 5)
    corrupt(paths[1])
    remove(paths[2])
    reader = bz.PaddedReader(paths, filler={"signal": 1})

    @jax.jit
    def read_or_filler(index):
        return jax.lax.cond(
            index < 5, lambda: bz.jax.read(reader, index), lambda: bz.jax.read_filler(reader)
        )

    for index, expected in enumerate([*reader, reader.read_filler()]):
        np.testing.assert_equal(jax.device_get(read_or_filler(index)), expected)

    def loss(scale):
        def add(index, total):
            data, _, valid = bz.jax.read(reader, index)
            return total + scale * valid * data["signal"].sum()

        return jax.lax.fori_loop(0, 5, add, 0.0)

    assert jax.grad(loss)(2.0) == sum(observation(k)["signal"].sum() for k in (0, 3, 4))
    valid = jax.vmap(lambda index: bz.jax.read(reader, index)[2])(jnp.arange(3))
    assert valid.tolist() == [True, False, False]


def test_64_bits_need_x64():
    values = np.array([1 + 2**-40])
    reader = bz.PaddedReader.from_loader(lambda _: {"t": values}, lambda _: {"t": values}, [0])
    for call in lambda: bz.jax.read(reader, 0), lambda: bz.jax.read_filler(reader):
        with pytest.raises(ValueError, match="'t' is float64.*x64"):
            call()
    with jax.enable_x64():
        data = jax.jit(lambda index: bz.jax.read(reader, index)[0])(0)
        np.testing.assert_array_equal(data["t"], values, strict=True)


@pytest.mark.parametrize("dtype", ["int64", "float64", "complex64", "complex128"])
def test_a_program_keeps_its_64_bits_outside_the_block_it_was_compiled_in(dtype):
    values = (ramp(5, "float64") + 2**40).astype(dtype)
    item = {"line": values, "one": values[1, ...]}
    reader = bz.PaddedReader.from_loader(lambda _: item, lambda _: item, [0, 1])

    @jax.jit
    def read(high):
        return bz.jax.read(reader, high.astype("int64") << 32)[0]

    with jax.enable_x64():
        compiled = read.lower(jnp.int32(0)).compile()
    for name, data in compiled(jnp.int32(0)).items():
        np.testing.assert_array_equal(data, item[name], strict=True)
    with pytest.raises(Exception, match="out of range"):
        jax.block_until_ready(compiled(jnp.int32(1)))


def test_a_wrong_index_is_an_error():
    reader = bz.PaddedReader.from_loader(ramp, ramp, [1, 2])
    with pytest.raises(IndexError):
        bz.jax.read(reader, 2)
    with pytest.raises(TypeError):
        bz.jax.read(reader, 1.0)
    with pytest.raises(Exception, match="index 2 is out of range"):
        jax.block_until_ready(jax.jit(lambda index: bz.jax.read(reader, index))(2))
