import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st

from keras_transformer.data import example_bytes as ours


@settings(derandomize=True, deadline=None, max_examples=50)
@given(
    st.integers(0, 20_000),
    st.floats(width=32, allow_nan=False),
    st.lists(st.integers(0, 2**63 - 1), min_size=1),
)
def test_the_bytes_are_those_of_protobuf(length, number, integers):
    message, text, packed = tf.train.Example(), b"x" * length, ours.pack(integers)
    message.features.feature["a"].bytes_list.value.append(text)
    message.features.feature["b"].float_list.value.append(number)
    message.features.feature["c"].int64_list.value.extend(integers)
    assert message.SerializeToString(deterministic=True) == ours.example(
        ours.bytes_feature("a", text),
        ours.float_feature("b", number),
        ours.integers_feature("c", packed),
    )
    assert ours.count_packed(packed) == len(integers)
