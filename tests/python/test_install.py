"""The installed package, as build systems see it after it has been moved."""

import re
import shutil

import pytest

CLIENT = """
#include <opmeter.h>
#include <stdio.h>

int main(void) {
    opmeter_context *context;
    opmeter_profile *profile;
    if (opmeter_context_new(NULL, &context)) return 1;
    opmeter_event_add(context, "CONV_2D", OPMETER_EVENT_OP, 1000, 0, 0);
    if (opmeter_context_snapshot(context, &profile)) return 1;
    puts(opmeter_version());
    fflush(stdout);
    return (int)opmeter_profile_write(profile, "csv", NULL, "-");
}
"""
LINK_BOTH = """
add_executable(shared client.c)
target_link_libraries(shared PRIVATE opmeter::opmeter)
add_executable(static client.c)
target_link_libraries(static PRIVATE opmeter::static)
"""


@pytest.fixture(scope="module")
def moved(stage, tmp_path_factory):
    prefix = tmp_path_factory.mktemp("install") / "moved"
    return shutil.copytree(stage, prefix, symlinks=True)


@pytest.fixture
def check_client(run, tool, root):
    version = re.search(r'^version = "(.*)"', (root / "Cargo.toml").read_text(), re.MULTILINE)[1]

    def check(program, is_shared):
        output = run(program).stdout
        assert output.startswith(version + "\n")
        assert "CONV_2D" in output
        assert ("[libopmeter.so.1]" in run(tool("readelf"), "-d", program).stdout) == is_shared

    return check


def test_the_library_has_its_soname_and_is_never_unloaded(run, tool, library):
    dynamic = run(tool("readelf"), "-d", library).stdout
    assert "soname: [libopmeter.so.1]" in dynamic
    assert "NODELETE" in dynamic


def test_no_package_file_names_the_place_it_was_built(moved, root):
    files = [*moved.glob("lib/cmake/opmeter/*"), moved / "lib/pkgconfig/opmeter.pc"]
    assert [file for file in files if str(root) in file.read_text()] == []


@pytest.mark.parametrize("is_shared", [True, False], ids=["shared", "static"])
def test_pkg_config(run, tool, moved, check_client, tmp_path, is_shared):
    query = [tool("pkg-config"), "--cflags", "--libs", *([] if is_shared else ["--static"])]
    flags = run(*query, "opmeter", env={"PKG_CONFIG_PATH": moved / "lib/pkgconfig"}).stdout
    if is_shared:
        flags += f" -Wl,-rpath,{moved}/lib"
    else:
        flags = flags.replace("-lopmeter", "-l:libopmeter.a")
    run("cc", "-xc", "-", *flags.split(), "-o", tmp_path / "client", input=CLIENT)
    check_client(tmp_path / "client", is_shared)


@pytest.fixture
def check_project(build_project, check_client, tmp_path):
    """Builds and runs the client with both libraries, given the CMake lines that get opmeter."""

    def check(get_opmeter, *options):
        (tmp_path / "client.c").write_text(CLIENT)
        build = build_project(tmp_path, get_opmeter + LINK_BOTH, *options)
        check_client(build / "shared", is_shared=True)
        check_client(build / "static", is_shared=False)

    return check


def test_find_package(check_project, moved):
    twice = "find_package(opmeter 0.1 REQUIRED)\nfind_package(opmeter REQUIRED)"
    check_project(twice, f"-DCMAKE_PREFIX_PATH={moved}")


@pytest.mark.slow
def test_add_subdirectory(check_project, root):
    quick = ["-DOPMETER_CARGO_PROFILE=dev", f"-DOPMETER_CARGO_TARGET_DIR={root}/target"]
    check_project(f'add_subdirectory("{root}" opmeter)', *quick)
