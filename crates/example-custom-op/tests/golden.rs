use example_custom_op as _;

// Each `.rg` file in the folder is a test. `INSTA_UPDATE=always cargo test` writes the snapshots.
regraft_testkit::golden!("tests/golden");
