import socket
from concurrent.futures import ThreadPoolExecutor, wait

from keras_transformer.config.tf_config import Worker
from keras_transformer.training.multi_worker import wait_for_workers


def test_no_machine_goes_on_until_all_are_there_and_a_health_check_is_none():
    with socket.create_server(("127.0.0.1", 0)) as free:
        chief = free.getsockname()
    with ThreadPoolExecutor() as threads:
        early = [threads.submit(wait_for_workers, Worker(rank, 3, chief)) for rank in (1, 0)]
        wait(early, timeout=1)
        socket.create_connection(chief).close()
        gone_on = wait(early, timeout=1).done
        wait_for_workers(Worker(2, 3, chief))
        assert (gone_on, [each.result() for each in early]) == (set(), [None, None])
    socket.create_server(chief).close()  # TensorFlow listens there next.
