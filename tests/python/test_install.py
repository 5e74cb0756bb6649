"""The installed package, as a build system sees it."""


def test_the_library_has_its_soname(run, tool, library):
    assert "soname: [libopmeter.so.1]" in run(tool("readelf"), "-d", library).stdout
