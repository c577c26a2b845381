use regraft_pass::prelude::*;

use crate::compress::{Compressed, Compression, MIN_ELEMENTS, Weight};

/// Stores weights as 16-bit floats, each with a `Cast` back.
///
/// The file shrinks to about a half, and the model computes as before; `convert-floats` changes that too. A weight
/// stays if an element would overflow, or if all are so small that they would lose most of their digits. So do fed
/// constants, tensors of one repeated value, and those with NaN or an infinity. This is lossy, and reports the
/// sizes and the worst error.
#[derive(Deserialize, Describe)]
#[serde(default, rename_all = "kebab-case")]
struct HalveWeights {
    /// `f16`, the default, has three more bits of precision, and `bf16` the range of `f32`.
    to: Half,
    /// How many elements a constant needs to count as a weight. The default is 1024.
    min_elements: usize,
    /// The constants or scopes to leave as they are.
    keep: Vec<String>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Half {
    #[serde(alias = "float16", alias = "half", alias = "fp16")]
    F16,
    #[serde(alias = "bfloat16")]
    Bf16,
}

impl Default for HalveWeights {
    fn default() -> Self {
        HalveWeights { to: Half::F16, min_elements: MIN_ELEMENTS, keep: Vec::new() }
    }
}

inventory::submit! { PassInfo::module::<HalveWeights>("halve-weights") }

/// Neither type errs by this share of a tensor's largest value, unless that is subnormal.
const MAX_ERROR: f64 = 1.0 / 256.0;

impl Pass for HalveWeights {
    fn run(&self, cx: &mut Context<'_>) -> Result<()> {
        let (min_elements, keep) = (self.min_elements, &self.keep[..]);
        let to = match self.to {
            Half::F16 => DType::F16,
            Half::Bf16 => DType::BF16,
        };
        let compression = Compression { done: &format!("stored as {to}"), unit: "bytes", min_elements, keep };
        compression.run(cx, |weight, patch| halve(weight, to, patch))
    }
}

fn halve(weight: &Weight<'_>, to: DType, patch: &mut Patch<'_>) -> Outcome<Compressed> {
    let stored =
        Tensor::from_f64s(to, weight.tensor.dims(), &weight.values).or_skip("it is not of floats")?;
    let error = weight.error(stored.to_f64s().or_skip("it is too large to read")?);
    error.is_finite().or_skip("an element would overflow")?;
    (error <= MAX_ERROR * weight.magnitude()).or_skip("its elements are too small")?;
    let sizes = [weight.tensor.stored_bytes(), stored.stored_bytes()];
    let stored = patch.constant(stored);
    // Early releases cast `bf16` only to `f32`.
    let mut value = patch.build(ops::Cast::new(stored, DType::F32));
    if weight.tensor.dtype() != DType::F32 {
        value = patch.build(ops::Cast::new(value, weight.tensor.dtype()));
    }
    Ok(Compressed { value, sizes, error })
}
