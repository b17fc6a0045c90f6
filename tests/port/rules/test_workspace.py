from tests.port.support import PARSED, port, same_results


def test_limit_is_set_and_read():
    code = """
        config = builder.create_builder_config()
        config.max_workspace_size = (
            1
            << 28
        )
        limit = config.get_memory_pool_limit(trt.MemoryPoolType.WORKSPACE)
        result = config.max_workspace_size, limit
    """
    assert same_results(code, PARSED) == (1 << 28, 1 << 28)


def test_the_files_own_alias_is_used():
    code = """
        import tensorrt as nv
        config = nv.Builder(logger).create_builder_config()
        config.max_workspace_size = 256 * MIB
    """
    assert "config.set_memory_pool_limit(nv.MemoryPoolType.WORKSPACE, 256 * MIB)\n" in port(code)


def test_tensorrt_is_imported_where_it_has_no_name():
    code = """
        from tensorrt import Builder, Logger

        config = Builder(Logger()).create_builder_config()
        config.max_workspace_size = 1 << 28
        result = config.max_workspace_size
    """
    assert same_results(code) == 1 << 28


def test_import_for_type_checking_is_no_name_at_run_time():
    code = """
        from typing import TYPE_CHECKING

        from tensorrt import Builder, Logger

        if TYPE_CHECKING:
            import tensorrt as trt

        config = Builder(Logger()).create_builder_config()
        config.max_workspace_size = 1 << 28
        result = config.max_workspace_size
    """
    assert same_results(code) == 1 << 28


def test_trt_from_another_packages_star_import_is_used_as_it_is():
    code = "from torch2trt import *\nconfig = trt.Builder(log).create_builder_config()\n"
    limit = "config.set_memory_pool_limit(trt.MemoryPoolType.WORKSPACE, 1)\n"
    assert port(code + "config.max_workspace_size = 1\n") == code + limit
