//! Element types as users write them.

use regraft_pass::prelude::*;

/// A type in an option: `f32`, `float32`, `float`, `fp32`, `DT_FLOAT` or `tf.float32`, in any case.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "String")]
pub(super) struct TypeName(pub(super) DType);

impl TryFrom<String> for TypeName {
    type Error = String;

    fn try_from(spelling: String) -> Result<TypeName, String> {
        let lower = spelling.trim().to_lowercase();
        let bare =
            ["dt_", "tf.", "np."].iter().find_map(|prefix| lower.strip_prefix(prefix)).unwrap_or(&lower);
        let bare = bare.strip_prefix("fp").map_or_else(|| bare.to_owned(), |bits| format!("f{bits}"));
        DType::from_name(&bare).filter(|&dtype| dtype != DType::Unknown).map(TypeName).ok_or_else(|| {
            let names = DType::ALL[1..].iter().flat_map(|dtype| [dtype.python_name(), dtype.name()]);
            let help =
                did_you_mean(&bare, names).unwrap_or_else(|| "write one such as `int32` or `f16`".into());
            format!("there is no type `{spelling}`; {help}")
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_agree() {
        let parse = |text: &str| TypeName::try_from(text.to_owned()).map(|name| name.0);
        for text in ["f16", "float16", "half", "fp16", "DT_HALF", "tf.float16"] {
            assert_eq!(parse(text), Ok(DType::F16));
        }
        assert!(parse("itn32").unwrap_err().contains("int32") && parse("unknown").is_err());
    }
}
