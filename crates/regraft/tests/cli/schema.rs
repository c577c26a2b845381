//! Keeps docs/pipeline.schema.json current, and holds it to what the tool itself accepts.

use std::fs;
use std::path::Path;

use regraft::pass::{Pipeline, Registry};
use serde_json::Value;

use crate::manual::in_repository;
use crate::{Folder, MODEL};

/// Validates by the keywords that the schema uses, and panics at any other.
fn is_valid(value: &Value, schema: &Value, root: &Value) -> bool {
    let fits = |value: &Value, schema: &Value| is_valid(value, schema, root);
    let Some(keywords) = schema.as_object() else { return schema == true };
    let entries = || value.as_object().into_iter().flatten();
    keywords.iter().all(|(keyword, given)| {
        let mut list = given.as_array().into_iter().flatten();
        match keyword.as_str() {
            "$schema" | "title" | "description" | "default" | "examples" | "definitions" | "then" => true,
            "$ref" => fits(value, root.pointer(&given.as_str().unwrap()[1..]).unwrap()),
            "const" => value == given,
            "enum" => list.any(|choice| choice == value),
            "anyOf" => list.any(|schema| fits(value, schema)),
            "allOf" => list.all(|schema| fits(value, schema)),
            "if" => !fits(value, given) || fits(value, &schema["then"]),
            "minimum" => value.as_f64().is_none_or(|number| Some(number) >= given.as_f64()),
            "items" => value.as_array().into_iter().flatten().all(|item| fits(item, given)),
            "required" => !value.is_object() || list.all(|key| value.get(key.as_str().unwrap()).is_some()),
            "properties" => {
                entries().all(|(key, item)| given.get(key).is_none_or(|schema| fits(item, schema)))
            }
            "additionalProperties" => {
                entries().all(|(key, item)| schema["properties"].get(key).is_some() || fits(item, given))
            }
            "type" => match value {
                Value::Number(number) => given == "number" || given == "integer" && number.is_i64(),
                Value::Bool(_) => given == "boolean",
                Value::String(_) => given == "string",
                Value::Array(_) => given == "array",
                Value::Object(_) | Value::Null => given == "object",
            },
            other => panic!("the test does not know the keyword `{other}`"),
        }
    })
}

fn printed() -> String {
    Folder::with_model(MODEL).ok("schema").stdout
}

#[test]
fn the_schema_beside_the_manual_is_current() {
    let path = in_repository("docs/pipeline.schema.json");
    if std::env::var_os("UPDATE_DOCS").is_some() {
        fs::write(&path, printed()).unwrap();
    }
    assert!(
        fs::read_to_string(path).unwrap() == printed(),
        "docs/pipeline.schema.json is out of date; run `UPDATE_DOCS=1 cargo test -p regraft manual`"
    );
}

#[test]
fn the_schema_and_the_tool_accept_and_refuse_the_same_files() {
    let (schema, registry): (Value, _) =
        (serde_json::from_str(&printed()).unwrap(), Registry::linked().unwrap());
    let verdicts = |file: &str| {
        let value = serde_json::to_value(file.parse::<regraft::pass::Options>().unwrap()).unwrap();
        [
            is_valid(&value, &schema, &schema),
            Pipeline::from_toml(file, Path::new("a.toml"), &registry).is_ok(),
        ]
    };
    let [example, manual] = ["docs/examples/rules/rules.toml", "docs/pipelines.md"]
        .map(|path| fs::read_to_string(in_repository(path)).unwrap());
    let shown: Vec<_> = manual.split("```").filter_map(|block| block.strip_prefix("toml\n")).collect();
    assert!(shown.len() > 1);
    for file in registry.pipelines().map(|(_, file)| file).chain([&*example]).chain(shown) {
        assert_eq!(verdicts(file), [true; 2], "{file}");
    }
    assert_eq!(verdicts("steps = []"), [false; 2]);
    for mistake in [
        "step = []",
        "steps = 'dce'",
        "steps = [3]",
        "steps = [{ pass = 'dce', options = { fast = true } }]",
        "steps = [{ pass = 'fold-constants', options = { max-growth = 'big' } }]",
        "steps = [{ repeat = [{ pass = 'fix-training-flags', options = { flags = [1] } }] }]",
        "steps = [{ repeat = ['dce'], max-rounds = 0 }]",
        "steps = [{ repeat = ['dce'], pass = 'dce' }]",
        "steps = [{ pass = 'dce', scope = 1 }]",
        "steps = []\npipelines.mine = [{ scope = 'a' }]",
        "steps = []\nrules.r = { match = 'Neg(x)', replace = 'x' }",
        "steps = []\nrules.r = { match = 'Neg(x)', replace = 'x', accuracy = 'good' }",
    ] {
        assert_eq!(verdicts(&format!("version = 1\n{mistake}")), [false; 2], "{mistake}");
    }
}
