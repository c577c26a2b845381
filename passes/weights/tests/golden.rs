use regraft_weights as _;

regraft_testkit::golden!("../../testdata/golden": "halve-weights", "quantize-weights", "round-weights");
