//! Whatever goes wrong with a plugin, it is named and nothing is written.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use crate::{Folder, MODEL};

const OPT: &str = "regraft opt model.rg -o out.pb";

impl Folder {
    /// `cp` writes it: a file that this process has had open for writing may be too busy to run.
    fn script(&self, name: &str, body: &str) {
        self.write("script", &format!("#!/bin/sh\n{body}\n"));
        fs::set_permissions(self.path("script"), Permissions::from_mode(0o755)).unwrap();
        let copied = std::process::Command::new("cp").args([self.path("script"), self.path(name)]).status();
        assert!(copied.unwrap().success());
    }
}

pub(crate) fn a_pass_that_fails_is_named() {
    let folder = Folder::with_model(MODEL);
    let errors = [
        "misbehave(how=panic)",
        "misbehave(how=exit)",
        "misbehave(how=hang) --plugin-timeout 3",
        "misbehave(how=refuse)",
        "break",
    ]
    .map(|passes| folder.refusal(&format!("{OPT} --plugin plugin --passes {passes}")));
    insta::assert_snapshot!(errors.join("\n"));
}

pub(crate) fn a_wrong_option_is_found_before_the_model_is_read() {
    let folder = Folder::with_model("not a model");
    let errors = ["div-to-mull", "div-to-mul(allow-round)", "div-to-mul(allow-rounding=3)"]
        .map(|passes| folder.refusal(&format!("{OPT} --plugin plugin --passes {passes}")));
    insta::assert_snapshot!(errors.join("\n"));
}

pub(crate) fn a_fault_of_the_input_is_not_the_plugins() {
    let folder = Folder::with_model(
        "node { name: 'x' op: 'Placeholder' attr { key: 'dtype' value { type: DT_FLOAT } } }
         node { name: 'y' op: 'Neg' input: 'x' attr { key: 'T' value { type: DT_FLOAT } } }
         node { name: 'faulty' op: 'Neg' input: 'x' attr { key: 'T' value { type: DT_INT32 } } }",
    );
    let error = folder.refusal(&format!("{OPT} --outputs faulty --plugin plugin --passes div-to-mul"));
    assert!(error.contains("must be i32") && !error.contains("plugin"), "{error}");
    folder.ok(&format!("{OPT} --outputs y --plugin plugin --passes div-to-mul,dce"));
}

pub(crate) fn other_programs_are_named() {
    let folder = Folder::with_model(MODEL);
    folder.script("ends", "echo hello; exit 2");
    folder.script("silent", "exec sleep 60");
    folder.script("chatty", "echo hello >&0; exec sleep 60");
    folder.script("newer", "echo regraft-plugin 9999 >&0");
    folder.script("garbled", "echo regraft-plugin 1 >&0; head -c 16 /dev/zero >&0; exec sleep 60");
    let errors =
        ["missing", ".", "model.rg", "ends", "silent --plugin-timeout 0.2", "chatty", "newer", "garbled"]
            .map(|plugin| folder.refusal(&format!("{OPT} --plugin {plugin}")));
    insta::assert_snapshot!(errors.join("\n"));
}

pub(crate) fn two_plugins_cannot_share_a_name() {
    let folder = Folder::with_model(MODEL);
    folder.script("twin", "exec ./plugin \"$@\"");
    insta::assert_snapshot!(folder.refusal(&format!("{OPT} --plugin plugin --plugin twin")));
}

pub(crate) fn verify_names_the_wrong_rewrite() {
    let folder = Folder::with_model(MODEL);
    let flags = "model.rg -o out.pb --verify --passes div-to-mul,misbehave(how=miscompute),dce";
    let error = folder.refusal(&format!("regraft opt {flags} --plugin plugin"));
    assert!(error.contains("`misbehave`") && error.contains("`third`"), "{error}");
    assert_eq!(error, folder.refusal(&format!("plugin opt {flags}")));
}
