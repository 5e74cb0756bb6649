// Finds the cases under a folder, runs each in a process of its own, and counts.
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <set>
#include <stdexcept>

#include "frame.h"

namespace conformance {
namespace {

namespace fs = std::filesystem;

// Far above any case, so that only a hang reaches it.
constexpr unsigned kSecondsPerCase = 300;

std::vector<const Suite*>& suites() {
  static std::vector<const Suite*> all;
  return all;
}

std::string read_file(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  if (!file || !fs::is_regular_file(path)) fail("cannot read " + path);
  return {std::istreambuf_iterator<char>(file), {}};
}

// Runs `body`, which must not return, in a child. Gives its wait status.
template <class Body>
int in_child(Body body) {
  std::fflush(stdout);
  const pid_t child = fork();
  if (child == 0) body();
  int status = 0;
  if (child < 0 || waitpid(child, &status, 0) < 0) fail(std::strerror(errno));
  return status;
}

class Runner {
 public:
  void run(const fs::path& root) {
    visit(root, "");
    if (passed_ + failed_ == 0) report_failure(root.string(), "it holds no cases");
  }

  int finish() const {
    std::printf("%d passed, %d failed\n", passed_, failed_);
    return failed_ == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
  }

 private:
  void report_failure(const std::string& what, const std::string& why) {
    std::printf("FAIL %s: %s\n", what.c_str(), why.c_str());
    ++failed_;
  }

  // `folder` is the path from the root.
  void visit(const fs::path& path, const std::string& folder) {
    std::set<std::string> files, folders;
    try {
      for (const auto& entry : fs::directory_iterator(path)) {
        const std::string name = entry.path().filename();
        if (name[0] == '.' || name.rfind("README", 0) == 0) continue;
        (entry.is_directory() ? folders : files).insert(name);
      }
    } catch (const fs::filesystem_error& error) {
      return report_failure(path.string(), error.code().message());
    }
    const std::string prefix = folder.empty() ? "" : folder + "/";
    if (!folder.empty()) run_cases(path, folder, files);
    for (const std::string& name : folders) {
      const std::string inner = prefix + name + "/";
      const auto is_inside = [&](const Suite* suite) {
        return (suite->folder + "/").rfind(inner, 0) == 0;
      };
      if (std::any_of(suites().begin(), suites().end(), is_inside)) {
        visit(path / name, prefix + name);
      } else {
        report_failure(prefix + name, "no topic has a folder of this name");
      }
    }
  }

  void run_cases(const fs::path& path, const std::string& folder, const std::set<std::string>& files) {
    const auto found = std::find_if(suites().begin(), suites().end(),
                                    [&](const Suite* suite) { return suite->folder == folder; });
    const Suite* suite = found == suites().end() ? nullptr : *found;
    std::set<std::string> names;
    for (const std::string& file : files) {
      size_t longest = 0;
      for (const std::string& suffix : suite ? suite->suffixes : Fields{}) {
        const size_t size = suffix.size();
        if (file.size() > size && file.compare(file.size() - size, size, suffix) == 0) {
          longest = std::max(longest, size);
        }
      }
      if (longest == 0) {
        report_failure(folder + "/" + file, "no case in this folder has a file like it");
      } else {
        names.insert(file.substr(0, file.size() - longest));
      }
    }
    for (const std::string& name : names) run_case(*suite, {path / name, name});
  }

  void run_case(const Suite& suite, const Case& one) {
    const std::string label = suite.folder + "/" + one.name;
    constexpr int kExplained = 3;
    const int status = in_child([&] {
      alarm(kSecondsPerCase);
      try {
        suite.replay(one);
      } catch (const std::exception& error) {
        report_failure(label, error.what());
        std::exit(kExplained);
      }
      std::exit(EXIT_SUCCESS);
    });
    if (status == 0) {
      ++passed_;
    } else if (WIFSIGNALED(status)) {
      report_failure(label, strsignal(WTERMSIG(status)));
    } else if (WEXITSTATUS(status) == kExplained) {
      ++failed_;
    } else {
      report_failure(label, "exit status " + std::to_string(WEXITSTATUS(status)));
    }
  }

  int passed_ = 0;
  int failed_ = 0;
};

}  // namespace

Suite::Suite(std::string folder, std::vector<std::string> suffixes, void (*replay)(const Case&))
    : folder(std::move(folder)), suffixes(std::move(suffixes)), replay(replay) {
  suites().push_back(this);
}

bool Case::has(const std::string& suffix) const { return fs::exists(path(suffix)); }

std::string Case::read(const std::string& suffix) const { return read_file(path(suffix)); }

void Case::expect(const std::string& suffix, const std::string& actual) const {
  expect_equal(name + suffix, read(suffix), actual);
}

void fail(const std::string& why) { throw std::runtime_error(why); }

void check(opmeter_status status) {
  if (status != OPMETER_OK) fail(opmeter_last_error());
}

std::string write_report(const opmeter_profile* profile, const char* format,
                         const opmeter_format_options* options) {
  opmeter_buffer* buffer = nullptr;
  check(opmeter_profile_write_buffer(profile, format, options, &buffer));
  const Owned<opmeter_buffer> owned(buffer, opmeter_buffer_free);
  return {opmeter_buffer_data(buffer), opmeter_buffer_size(buffer)};
}

std::string replay_in_rust(const std::string& test, const std::string& input) {
  std::string folder = fs::temp_directory_path() / "opmeter-conformance-XXXXXX";
  if (!mkdtemp(folder.data())) fail("cannot make " + folder);
  const std::string output = folder + "/output", log = folder + "/log";
  const std::string program = fs::read_symlink("/proc/self/exe").replace_filename("rust-tests");
  const int status = in_child([&] {
    setenv("OPMETER_CASE", input.c_str(), 1);
    setenv("OPMETER_CASE_OUTPUT", output.c_str(), 1);
    if (std::freopen(log.c_str(), "w", stdout) && dup2(STDOUT_FILENO, STDERR_FILENO) >= 0) {
      execl(program.c_str(), program.c_str(), "--ignored", "--exact", "--nocapture", "--quiet",
            test.c_str(), nullptr);
    }
    std::perror(program.c_str());
    _exit(EXIT_FAILURE);
  });
  // A name that matches no test succeeds too, but writes nothing.
  const bool ran = status == 0 && fs::exists(output);
  const std::string text = read_file(ran ? output : log);
  fs::remove_all(folder);
  if (!ran) fail(test + " gave no output:\n" + text);
  return text;
}

}  // namespace conformance

int main(int count, char** arguments) {
  if (count != 2) {
    std::fprintf(stderr, "usage: %s FOLDER\n", arguments[0]);
    return 2;
  }
  conformance::Runner runner;
  runner.run(arguments[1]);
  return runner.finish();
}
