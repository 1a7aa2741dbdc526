from hypothesis import given
from hypothesis import strategies as st

from stream_iforest.paths import leaves, value_at

keys = st.sampled_from(["a", "b", "a.b", "a.0", "0", "a.b.a", "value", ""])
events = st.recursive(
    st.none() | st.integers(),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(keys, inner, max_size=4),
)


@given(events)
def test_one_value_is_found_as_among_all_leaves(event):
    values = leaves(event)
    for path in *values, "a", "a.b", "absent", "a.absent":
        assert value_at(event, path) == values.get(path)
