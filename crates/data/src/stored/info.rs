//! What a tfds dataset says of itself.

use std::collections::BTreeMap;

use regraft_ir::{Diagnostic, Result};
use serde_json::{Map, Value as Json, json};

use crate::code;

/// The other fields of `dataset_info.json` that are kept. The rest is about files, and may hold paths.
const KEPT: [&str; 10] = [
    "configName",
    "configDescription",
    "configTags",
    "releaseNotes",
    "location",
    "redistributionInfo",
    "downloadSize",
    "disableShuffling",
    "nondeterministicOrder",
    "supervisedKeys",
];

/// A dataset's name, features, labels and the like.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Info {
    /// By default, that of its folder.
    pub name: String,
    /// `x.y.z`; by default `1.0.0`.
    pub version: String,
    /// What it holds.
    pub description: String,
    /// How to cite it.
    pub citation: String,
    /// The features that `as_supervised` gives: the input, the target and perhaps a weight. Empty if they nest.
    pub supervised_keys: Vec<String>,
    /// The names of the classes, by feature; the keys of a nested one are joined with `/`.
    pub label_names: BTreeMap<String, Vec<String>>,
    other: Map<String, Json>,
    pub(super) features: Option<Json>,
    /// The files of tfds' that regraft only carries along, by name.
    pub(super) carried: BTreeMap<&'static str, Vec<u8>>,
    /// Unless the stored elements' components are all named after their features: each one's path, and its feature's key.
    pub(super) renamed: BTreeMap<Vec<String>, String>,
}

pub(super) fn bad_info(problem: impl Into<String>) -> Diagnostic {
    Diagnostic::new(code::BAD_INFO, problem)
}

/// Protobuf's JSON may spell a field either way, and editors may put a mark before it.
pub(super) fn parse(text: &str) -> Result<Json> {
    fn respell(json: &mut Json) {
        match json {
            Json::Array(items) => items.iter_mut().for_each(respell),
            Json::Object(fields) => {
                for (key, mut value) in std::mem::take(fields) {
                    // The keys of these maps are the user's, and so are the fields of a feature in the old form.
                    match (key.as_str(), &mut value) {
                        ("features" | "dict", Json::Object(map)) if map.values().all(Json::is_object) => {
                            map.values_mut().for_each(respell)
                        }
                        ("releaseNotes" | "release_notes" | "content", _) => {}
                        _ => respell(&mut value),
                    }
                    let mut words = key.split('_');
                    let first = words.next().unwrap_or_default().to_owned();
                    let capital = |word: &str| {
                        word.chars()
                            .take(1)
                            .flat_map(char::to_uppercase)
                            .chain(word.chars().skip(1))
                            .collect::<String>()
                    };
                    fields.insert(words.fold(first, |name, word| name + &capital(word)), value);
                }
            }
            _ => {}
        }
    }
    let mut json = serde_json::from_str(text.trim_start_matches('\u{feff}'))
        .map_err(|error| bad_info(format!("the JSON is malformed: {error}")))?;
    respell(&mut json);
    Ok(json)
}

/// Protobuf's JSON has 64-bit numbers as strings.
pub(super) fn integer(json: &Json) -> Option<i64> {
    json.as_i64().or_else(|| json.as_str()?.parse().ok())
}

impl Info {
    /// From the text of tfds' `dataset_info.json`, and that of `features.json` if there is one.
    pub fn from_json(dataset_info: &str, features: Option<&str>) -> Result<Info> {
        Ok(Info::of(&parse(dataset_info)?, features.map(parse).transpose()?))
    }

    pub(super) fn of(fields: &Json, features: Option<Json>) -> Info {
        let text = |name: &str| fields[name].as_str().unwrap_or_default().to_owned();
        let mut other: Map<_, _> =
            KEPT.iter().filter_map(|&name| Some((name.into(), fields.get(name)?.clone()))).collect();
        let keys = &fields["supervisedKeys"];
        let listed = keys["tuple"]["items"]
            .as_array()
            .map(|items| Vec::from_iter(items.iter().map(|item| &item["featureKey"])));
        let listed = listed.unwrap_or_else(|| vec![&keys["input"], &keys["output"]]);
        let supervised_keys: Vec<_> = listed
            .iter()
            .map(|key| key.as_str().map(String::from))
            .collect::<Option<_>>()
            .unwrap_or_default();
        if !supervised_keys.is_empty() {
            other.remove("supervisedKeys");
        }
        let (name, version, description, citation) =
            (text("name"), text("version"), text("description"), text("citation"));
        Info {
            name,
            version,
            description,
            citation,
            supervised_keys,
            label_names: BTreeMap::new(),
            other,
            features,
            carried: BTreeMap::new(),
            renamed: BTreeMap::new(),
        }
    }

    /// The text of `features.json`, if the features are known.
    pub fn features_json(&self) -> Option<String> {
        self.features.as_ref().map(Json::to_string)
    }

    /// The text of `dataset_info.json`, without the splits.
    pub fn to_json(&self) -> String {
        Json::Object(self.fields()).to_string()
    }

    pub(super) fn fields(&self) -> Map<String, Json> {
        let mut fields = self.other.clone();
        let texts = [
            ("name", &self.name),
            ("version", &self.version),
            ("description", &self.description),
            ("citation", &self.citation),
        ];
        fields.extend(
            texts
                .into_iter()
                .filter(|(_, text)| !text.is_empty())
                .map(|(name, text)| (name.into(), json!(text))),
        );
        if !self.supervised_keys.is_empty() {
            let items = Vec::from_iter(self.supervised_keys.iter().map(|key| json!({"featureKey": key})));
            fields.insert("supervisedKeys".into(), json!({"tuple": {"items": items}}));
        }
        fields
    }
}
