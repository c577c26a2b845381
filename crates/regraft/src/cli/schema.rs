//! The JSON Schema of pipeline files.

use regraft_ir::Result;
use regraft_legalize::Target;
use regraft_pass::{Manual, Registry};
use serde_json::{Map, Value, json};

use super::passes::{Known, first_sentence};

/// Print a JSON Schema with which an editor completes and checks pipeline files.
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  regraft schema > pipeline.schema.json
and then, as the first line of a pipeline file:
  #:schema ./pipeline.schema.json")]
pub(super) struct Args {
    #[command(flatten)]
    known: Known,
}

impl Args {
    pub(super) fn run(self) -> Result<String> {
        Ok(format!("{:#}\n", schema(&self.known.registry()?)))
    }
}

fn schema(registry: &Registry) -> Value {
    let targets: Vec<_> = Target::all().iter().map(Target::to_string).collect();
    let rule = json!({
        "doc": text("What the rule is for."),
        "match": text("The pattern, such as `Mul(x, Sigmoid(x))`."),
        "replace": text("What it becomes."),
        "accuracy": {
            "description": "The same bits, the same mathematics rounded differently, or a loss of information.",
            "enum": ["exact", "rounding", "lossy"],
        },
    });
    let mut file = table(
        json!({
            "version": { "description": "The version of this format.", "const": 1 },
            "inputs": strings("The tensors that will be fed. `--inputs` wins over it."),
            "outputs": strings("The tensors that will be fetched. `--outputs` wins over it."),
            "target": {
                "description": "The TensorFlow that must run the result, or a target file from this file's folder. `+gpu` may follow. `--target` wins over it.",
                "type": "string",
                "examples": targets,
            },
            "plugins": strings("Plugin binaries, from this file's folder."),
            "include": strings("Files whose rules, pipelines and settings this one takes, from this file's folder."),
            "rules": {
                "description": "Rewrites by name. Each is a pass.",
                "type": "object",
                "additionalProperties": table(rule, &["match", "replace", "accuracy"]),
            },
            "pipelines": {
                "description": "Steps under a name that other steps can use.",
                "type": "object",
                "additionalProperties": { "anyOf": [defined("steps"), defined("step")] },
            },
            "steps": defined("steps"),
        }),
        &["version"],
    );
    file["$schema"] = "http://json-schema.org/draft-07/schema#".into();
    file["title"] = "regraft pipeline".into();
    file["definitions"] = definitions(registry);
    file
}

fn definitions(registry: &Registry) -> Value {
    let step = |kind: &str, mut properties: Value| {
        properties["scope"] = defined("scope");
        properties["except"] = defined("except");
        table(properties, &[kind])
    };
    let mut pass = step("pass", json!({ "pass": defined("name"), "options": { "type": "object" } }));
    let typed = |(name, manual)| {
        json!({
            "if": { "properties": { "pass": { "const": name } } },
            "then": { "properties": { "options": options(manual) } },
        })
    };
    pass["allOf"] = registry.passes().map(typed).collect();
    let passes = registry.passes().map(|(name, manual)| (name, manual.summary()));
    let pipelines = registry.pipelines().map(|(name, file)| (name, first_sentence(file)));
    let known =
        passes.chain(pipelines).map(|(name, summary)| json!({ "const": name, "description": summary }));
    let other = text("A rule, a named pipeline or a plugin's pass.");
    let rounds = json!({ "description": "It is an error to need more.", "type": "integer", "minimum": 1, "default": 32 });
    json!({
        "name": { "anyOf": known.chain([other]).collect::<Value>() },
        "scope": strings("Change only nodes in these name scopes, such as `encoder/layer_*`."),
        "except": strings("Change no node in these name scopes."),
        "steps": { "description": "What runs, in order.", "type": "array", "items": defined("step") },
        "step": { "anyOf": [
            defined("name"),
            pass,
            step("repeat", json!({ "repeat": defined("steps"), "max-rounds": rounds })),
            step("steps", json!({ "steps": defined("steps") })),
            step("rules", json!({ "rules": strings("Rules to apply together until none applies.") })),
            step("include", json!({ "include": text("A file whose steps run here, from this file's folder.") })),
        ] },
    })
}

fn options(manual: &Manual) -> Value {
    let properties = manual.options.iter().map(|option| {
        let mut schema = of_kind(&option.kind);
        schema["description"] = option.text.as_str().into();
        (option.name.clone(), schema)
    });
    let mut properties: Map<_, _> = properties.collect();
    let others = properties.remove("*").unwrap_or(false.into());
    let mut schema = table(properties.into(), &[]);
    schema["additionalProperties"] = others;
    schema
}

/// `kind` is what a manual calls the value.
fn of_kind(kind: &str) -> Value {
    match kind.strip_prefix("list of ").and_then(|items| items.strip_suffix('s')) {
        Some(item) => json!({ "type": "array", "items": of_kind(item) }),
        None if matches!(kind, "boolean" | "integer" | "number" | "string") => json!({ "type": kind }),
        None => json!({}),
    }
}

fn table(properties: Value, required: &[&str]) -> Value {
    json!({ "type": "object", "properties": properties, "required": required, "additionalProperties": false })
}

fn text(description: &str) -> Value {
    json!({ "description": description, "type": "string" })
}

fn strings(description: &str) -> Value {
    json!({ "description": description, "anyOf": [{ "type": "string" }, { "type": "array", "items": { "type": "string" } }] })
}

fn defined(name: &str) -> Value {
    json!({ "$ref": format!("#/definitions/{name}") })
}
