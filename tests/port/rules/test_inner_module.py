from tests.port.support import assert_left_alone, port, run_on


def test_import_moves_to_the_package():
    ported = port("from tensorrt.tensorrt import Logger\nresult = int(Logger.WARNING)\n")
    assert ported.startswith("from tensorrt import Logger\n")
    assert run_on("8.5", ported) == run_on("10.16", ported) == 2


def test_import_with_a_fallback_stays():
    assert_left_alone("""
        try:
            from tensorrt.tensorrt import Logger
        except ImportError:
            from tensorrt import Logger
    """)
