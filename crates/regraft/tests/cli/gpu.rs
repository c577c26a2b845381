//! `--backend gpu`, `devices`, and a GPU's code compiled ahead of time.

use std::fs;

use crate::{Folder, MODEL};

#[test]
fn flags_that_would_do_nothing_are_refused() {
    let folder = Folder::with_model(MODEL);
    assert!(folder.refusal("run model.pb --feed in.npz -o out.npz --tune").contains("add `--backend gpu`"));
    assert!(folder.refusal("compile model.pb -o built --emit cuda --cpu avx2").contains("`--cpu`"));
}

#[test]
fn one_language_replaces_another_but_no_stranger() {
    let folder = Folder::with_model(MODEL);
    let emit = |language: &str| {
        folder.ok(&format!("compile model.pb -o built --emit {language}"));
        let names = fs::read_dir(folder.path("built")).unwrap().map(|entry| entry.unwrap().file_name());
        let mut names: Vec<_> = names.map(|name| name.into_string().unwrap()).collect();
        names.sort();
        names.join(" ")
    };
    assert_eq!(emit("cuda"), "Makefile model.c model.h model.weights model_example.c model_kernels.cu");
    let header = folder.text("built/model.h");
    assert_eq!(emit("wgsl"), "model.plan.json model.weights model_0.wgsl");
    insta::assert_snapshot!(folder.text("built/model.plan.json").split_whitespace().collect::<String>());
    emit("c");
    assert_eq!(folder.text("built/model.h"), header);
    folder.write("built/notes.wgsl", "");
    assert!(folder.exits(1, "compile model.pb -o built --emit wgsl").stderr.contains("notes.wgsl"));
}

#[cfg(feature = "gpu")]
#[path = "../../../runtime/tests/session/adapter.rs"]
mod adapter;

#[cfg(feature = "gpu")]
mod running {
    use regraft::{Adapter, Tensor};

    use super::*;

    const RUN: &str = "run model.pb --feed in.npz -o out.npz --backend gpu";

    fn with_model(text: &str) -> Option<Folder> {
        (!adapter::is_skipped(!Adapter::all().unwrap().is_empty())).then(|| Folder::with_model(text))
    }

    #[test]
    fn an_adapter_is_chosen_by_its_number_or_its_name() {
        let Some(folder) = with_model(MODEL) else { return };
        let first = Adapter::all().unwrap().remove(0);
        assert!(folder.ok("devices").stdout.contains(&first.name));
        for choice in ["0", &first.api.to_uppercase()] {
            let said = folder.ok(&format!("{RUN} --no-fallback --adapter {choice}")).stderr;
            assert_eq!(said.contains("is a software adapter"), first.is_software());
            assert_eq!(folder.results()[0].1, Tensor::vector([6f32, 14.0]));
        }
        for absent in ["99", "abacus"] {
            assert!(
                folder.refusal(&format!("{RUN} --adapter {absent}")).contains("`regraft devices` lists them")
            );
        }
    }

    #[test]
    #[cfg(target_os = "linux")]
    fn no_adapter_is_an_error_that_says_what_to_do() {
        let folder = Folder::with_model(MODEL);
        let mut command = folder.command(RUN);
        let output = command
            .envs(["VK_ICD_FILENAMES", "VK_DRIVER_FILES"].map(|name| (name, "none.json")))
            .output()
            .unwrap();
        assert_eq!(output.status.code(), Some(1));
        assert!(String::from_utf8_lossy(&output.stderr).contains("there is no GPU adapter"));
    }

    #[test]
    fn what_runs_on_the_cpu_is_named_with_the_reason() {
        let text = "graph(%pixels: f32[?, 2]) {
          %squares = Square(%pixels)
          %wide = Cast(%squares) {DstT = f64}
          %narrow = Cast(%wide) {DstT = f32}
          %y = Neg(%narrow)
          fetch %y
        }";
        let Some(folder) = with_model(text) else { return };
        let said = folder.ok(RUN).stderr;
        assert!(
            said.contains("runs `wide` (Cast): there is no native kernel for elements of type f64"),
            "{said}"
        );
        assert_eq!(folder.results()[0].1, Tensor::new(&[2, 2], vec![-1f32, -4.0, -9.0, -16.0]));
        assert!(folder.refusal(&format!("{RUN} --no-fallback")).contains("node `wide`"));
    }

    #[test]
    fn tiles_are_timed_once() {
        let text =
            "graph(%pixels: f32[?, 2]) {\n %y = MatMul(%pixels, %pixels) {transpose_b = true}\n fetch %y\n}";
        let Some(folder) = with_model(text) else { return };
        let times_tiles = |flags: &str| {
            let mut command = folder.command(&format!("{RUN} -vv {flags}"));
            let output = command.env("REGRAFT_CACHE_DIR", folder.path("cache")).output().unwrap();
            assert_eq!(folder.results()[0].1, Tensor::new(&[2, 2], vec![5f32, 11.0, 11.0, 25.0]));
            fs::remove_file(folder.path("out.npz")).unwrap();
            String::from_utf8_lossy(&output.stderr).contains("tiling=")
        };
        assert_eq!(["", "--tune", "--tune"].map(times_tiles), [false, true, false]);
    }
}
