//! Tests of plugins. This program is also the plugin that they load.

mod child;
mod custom_ops;
mod failures;
mod new_plugin;
mod subjects;

use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::{env, fs};

use libtest_mimic::{Arguments, Trial};

/// Set for every process that a test starts, to make this program the tool and not the tests.
const AS_TOOL: &str = "PLUGIN_TEST_AS_TOOL";

const MODEL: &str = include_str!("../../template/tests/golden/div-to-mul.rg.in");

macro_rules! trials {
    ($($test:path),* $(,)?) => {
        vec![$(Trial::test(stringify!($test), || {
            $test();
            Ok(())
        })),*]
    };
}

fn main() -> ExitCode {
    if env::var_os(AS_TOOL).is_some() || env::args().any(|argument| argument.starts_with("--serve")) {
        return regraft::main();
    }
    let mut trials = trials![
        child::every_golden_fixture_comes_out_as_it_does_linked,
        child::provenance_and_limits_cross,
        child::the_stock_binary_writes_what_the_plugins_own_does,
        child::passes_and_manuals_are_listed,
        child::a_scope_holds,
        child::prints_reach_the_user,
        child::new_saved_values_come_back,
        child::regraft_test_runs_a_plugins_fixtures_and_records_no_crash,
        failures::a_pass_that_fails_is_named,
        failures::a_wrong_option_is_found_before_the_model_is_read,
        failures::a_fault_of_the_input_is_not_the_plugins,
        failures::other_programs_are_named,
        failures::two_plugins_cannot_share_a_name,
        failures::verify_names_the_wrong_rewrite,
        custom_ops::they_run_on_both_backends_and_in_functions,
        custom_ops::they_are_typed_folded_and_checked,
        custom_ops::the_stock_binary_names_the_plugins_own,
        new_plugin::it_overwrites_nothing,
        new_plugin::it_checks_the_name_and_the_source,
        new_plugin::its_snapshot_is_current,
        new_plugin::the_guide_quotes_the_sources,
    ];
    // It builds a crate from nothing, which takes minutes; `.ci/run` asks for it.
    let slow = trials![new_plugin::the_guide_works_word_for_word];
    trials.extend(slow.into_iter().map(|trial| trial.with_ignored_flag(true)));
    libtest_mimic::run(&Arguments::from_args(), trials).exit_code()
}

fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").canonicalize().unwrap()
}

/// Holds `model.rg`, and links to the stock binary and to this one: `regraft` and `plugin`.
struct Folder(tempfile::TempDir);

impl Folder {
    fn with_model(text: &str) -> Folder {
        let folder = Folder(tempfile::tempdir().unwrap());
        folder.write("model.rg", text);
        std::os::unix::fs::symlink(env!("CARGO_BIN_EXE_regraft"), folder.path("regraft")).unwrap();
        std::os::unix::fs::symlink(env::current_exe().unwrap(), folder.path("plugin")).unwrap();
        folder
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, text: &str) {
        fs::write(self.path(name), text).unwrap();
    }

    fn text(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// Standard output and standard error.
    #[track_caller]
    fn exits(&self, status: i32, line: &str) -> [String; 2] {
        let mut words = line.split_whitespace();
        let mut command = Command::new(self.path(words.next().unwrap()));
        command.args(words).current_dir(self.0.path()).env(AS_TOOL, "1").env("RUST_BACKTRACE", "0");
        let output = command.env("REGRAFT_CACHE_DIR", env!("CARGO_TARGET_TMPDIR")).output().unwrap();
        let texts = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        assert_eq!(output.status.code(), Some(status), "{line}\n{}", texts[1]);
        texts
    }

    #[track_caller]
    fn ok(&self, line: &str) -> [String; 2] {
        self.exits(0, line)
    }

    /// The error of a command that must be refused, and add no file.
    #[track_caller]
    fn refusal(&self, line: &str) -> String {
        let count = || fs::read_dir(self.0.path()).unwrap().count();
        let before = count();
        let [stdout, stderr] = self.exits(1, &format!("{line} --quiet"));
        assert_eq!((stdout.as_str(), count()), ("", before));
        stderr[stderr.find("error[").expect("there is an error")..].into()
    }
}
