use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use regraft_ir::{Diagnostic, Result};

use crate::code;

macro_rules! templates {
    ($($path:literal),* $(,)?) => { &[$(($path, include_str!(concat!("../../template/", $path, ".in")))),*] };
}

const TEMPLATES: &[(&str, &str)] = templates![
    ".gitignore",
    "Cargo.toml",
    "pipeline.toml",
    "src/div_to_mul.rs",
    "src/lib.rs",
    "src/main.rs",
    "tests/golden.rs",
    "tests/golden/div-to-mul.rg",
    "tests/golden/div-to-mul.snap",
];

/// Names that Rust or cargo refuses, or that the crate needs for something else.
const RESERVED: &str = "abstract alloc as async await become box break build const continue core crate deps do dyn \
    else enum examples extern false final fn for gen golden if impl in incremental inventory let loop macro match mod \
    move mut override priv proc_macro pub ref regraft return self serde static std struct super test trait true try \
    type typeof unsafe unsized use virtual where while yield";

/// Make a crate with a pass, a pipeline file and a golden test, to start a plugin from.
///
/// Its binary is the whole of regraft with the crate's passes and custom ops added. No file is overwritten.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  regraft new-plugin my-passes
  regraft new-plugin tools/passes --name my-passes --regraft-path ~/src/regraft")]
pub(super) struct Args {
    /// The crate's folder, which need not exist.
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    /// The name of the crate and its binary [default: the folder's].
    #[arg(long)]
    name: Option<String>,
    /// A checkout of regraft to depend on [default: the source that this binary was built from].
    #[arg(long, value_name = "DIR")]
    regraft_path: Option<PathBuf>,
}

impl Args {
    pub(super) fn run(self) -> Result<String> {
        let (name, source) = (self.name()?, Source::find(self.regraft_path.as_deref())?);
        let fill = |template: &str| {
            (template.replace("{{name}}", &name).replace("{{crate}}", &name.replace('-', "_")))
                .replace("{{regraft}}", &source.dependency("regraft"))
                .replace("{{testkit}}", &source.dependency("testkit"))
        };
        let files = TEMPLATES.iter().map(|&(path, template)| (path, fill(template)));
        let files = files.chain(source.lock_file().map(|text| ("Cargo.lock", text)));
        create_all(&files.map(|(path, text)| (self.folder.join(path), text)).collect::<Vec<_>>())?;
        Ok(format!(
            "made the plugin `{name}`; next:\n  cd {}\n  cargo test\n  regraft opt MODEL -o OUT --pipeline pipeline.toml\n",
            self.folder.display()
        ))
    }

    fn name(&self) -> Result<String> {
        let folder = self.folder.canonicalize().unwrap_or_else(|_| self.folder.clone());
        let name = self
            .name
            .clone()
            .unwrap_or_else(|| folder.file_name().unwrap_or_default().to_string_lossy().into());
        let problem = if !name.starts_with(|c: char| c.is_ascii_alphabetic()) {
            "it must begin with a letter"
        } else if !name.chars().all(|c| c.is_ascii_alphanumeric() || c == '-' || c == '_') {
            "it may hold only letters, digits, `-` and `_`"
        } else if RESERVED.split(' ').any(|reserved| reserved == name.replace('-', "_")) {
            "the name is taken"
        } else {
            return Ok(name);
        };
        Err(Diagnostic::new(code::PLUGIN_NAME, format!("a crate cannot be named `{name}`: {problem}"))
            .help("choose another with --name"))
    }
}

/// Where a plugin gets regraft from.
enum Source {
    Checkout(PathBuf),
    Git { url: &'static str, commit: &'static str },
}

impl Source {
    fn find(named: Option<&Path>) -> Result<Source> {
        let checkout = |path: &Path| {
            let path = path.canonicalize().ok()?;
            path.join("crates/regraft/Cargo.toml").is_file().then_some(Source::Checkout(path))
        };
        let missing = |message: String| {
            Diagnostic::new(code::NO_SOURCE, message)
                .help("give --regraft-path the root of a checkout: the folder that holds `crates/regraft`")
        };
        if let Some(path) = named {
            return checkout(path)
                .ok_or_else(|| missing(format!("`{}` is not a checkout of regraft", path.display())));
        }
        let revision = option_env!("REGRAFT_SOURCE_URL").zip(option_env!("REGRAFT_SOURCE_COMMIT"));
        (option_env!("REGRAFT_SOURCE_PATH").and_then(|path| checkout(Path::new(path))))
            .or(revision.map(|(url, commit)| Source::Git { url, commit }))
            .ok_or_else(|| missing("the source that this binary was built from is gone".into()))
    }

    /// The keys that tell cargo where the crate in `crates/FOLDER` is.
    fn dependency(&self, folder: &str) -> String {
        // A JSON string is a TOML string too.
        let quoted = |text: &str| serde_json::Value::from(text);
        match self {
            Source::Checkout(root) => {
                format!("path = {}", quoted(&root.join("crates").join(folder).to_string_lossy()))
            }
            Source::Git { url, commit } => format!("git = {}, rev = {}", quoted(url), quoted(commit)),
        }
    }

    /// With it the plugin starts from versions that are known to work, and are already downloaded.
    fn lock_file(&self) -> Option<String> {
        let Source::Checkout(root) = self else { return None };
        fs::read_to_string(root.join("Cargo.lock")).ok()
    }
}

/// Creates all of the files or none.
fn create_all(files: &[(PathBuf, String)]) -> Result<()> {
    if let Some((path, _)) = files.iter().find(|(path, _)| path.symlink_metadata().is_ok()) {
        return Err(Diagnostic::new(code::IN_THE_WAY, format!("`{}` already exists", path.display()))
            .help("name a new or empty folder"));
    }
    let mut made = Vec::new();
    for (path, text) in files {
        if let Err(error) = create(path, text, &mut made) {
            made.iter().rev().for_each(|path| _ = fs::remove_file(path).or_else(|_| fs::remove_dir(path)));
            return Err(
                Diagnostic::new(code::IN_THE_WAY, format!("cannot create the file: {error}")).in_file(path)
            );
        }
    }
    Ok(())
}

fn create<'a>(path: &'a Path, text: &str, made: &mut Vec<&'a Path>) -> io::Result<()> {
    let folders: Vec<_> = path.ancestors().skip(1).filter(|folder| !folder.as_os_str().is_empty()).collect();
    for folder in folders.into_iter().rev().filter(|folder| !folder.exists()) {
        fs::create_dir(folder)?;
        made.push(folder);
    }
    let mut file = File::create_new(path)?;
    made.push(path);
    file.write_all(text.as_bytes())
}
