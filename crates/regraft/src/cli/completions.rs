use clap::CommandFactory;
use clap_complete::Shell;

/// Print the script that makes a shell complete regraft's commands and flags.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  regraft completions bash > ~/.local/share/bash-completion/completions/regraft
  regraft completions fish > ~/.config/fish/completions/regraft.fish")]
pub(super) struct Args {
    /// The shell.
    shell: Shell,
}

impl Args {
    pub(super) fn run(self) -> String {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut super::Cli::command(), "regraft", &mut script);
        String::from_utf8_lossy(&script).into_owned()
    }
}
