import pytest

from keras_transformer.evaluation.latency import WARM_UP_SENTENCES, Reservoir, measure_latency


class Machine:
    """Its clock moves only by what each call says that it costs."""

    def __init__(self):
        self.seconds, self.calls = 0.0, []

    def measure(self, costs, texts):
        def model(cost):
            def translate(batch):
                self.seconds += cost(*batch) / 1000
                self.calls += batch

            return translate

        return measure_latency(list(map(model, costs)), texts, lambda: self.seconds)


def test_each_model_gets_the_median_and_95th_percentile_of_its_own_calls():
    one, other = Machine().measure(
        [len, lambda text: 2 * len(text)], [b"x" * n for n in range(101)]
    )
    assert (one, other) == (pytest.approx((50, 95)), pytest.approx((100, 190)))


def test_slow_first_calls_do_not_count():
    machine = Machine()

    def cost(text):
        return 1000 if len(machine.calls) < 2 * WARM_UP_SENTENCES else 1

    assert machine.measure([cost, cost], [b"a"] * 10) == [pytest.approx((1, 1))] * 2


def test_equal_models_measure_the_same_where_going_second_is_cheaper():
    machine = Machine()

    def cost(text):
        return 1 if machine.calls[-1:] == [text] else 9

    one, other = machine.measure([cost, cost], [b"%d" % n for n in range(100)])
    assert one == pytest.approx(other)


def test_equal_models_measure_alike_on_a_machine_that_gets_busier():
    machine = Machine()
    one, other = machine.measure([lambda _: len(machine.calls)] * 2, [b"a"] * 100)
    assert one == pytest.approx(other, rel=0.02)


def test_the_sample_is_bounded_repeatable_and_from_the_whole_stream():
    reservoir, again = Reservoir(100), Reservoir(100)
    for number in range(10_000):
        reservoir.add(b"%d" % number)
        again.add(b"%d" % number)
    assert reservoir.sample == again.sample
    assert len(set(reservoir.sample)) == 100
    assert 35 < sum(int(text) < 5000 for text in reservoir.sample) < 65
