//! A window cut out of each image.

use regraft_ir::Node;
use regraft_tensor::Tensor;

use super::resized_shape;
use crate::families::checked::{floats, integer_array, setting, sizes, zeroed};
use crate::lowering::ensure;
use crate::{LowerError, Lowered, OpSpec, register_ops};

register_ops! {
    "ExtractGlimpse" | "ExtractGlimpseV2" => OpSpec::computed(glimpse).shapes(resized_shape);
}

fn glimpse(node: &Node, operands: &[Tensor]) -> Lowered<Vec<Tensor>> {
    let ([batch, height, width, channels], size) =
        (sizes(&operands[0], "the images")?, integer_array::<2>(&operands[1], "the size")?);
    ensure!(size.iter().all(|&size| size >= 0), "the size must not be negative");
    ensure!(operands[2].dims() == [batch, 2], "each image needs two offsets");
    let (noise, uniform) = (setting::<&str>(node, "noise")?, setting::<bool>(node, "uniform_noise")?);
    ensure!(matches!(noise, "" | "uniform" | "gaussian" | "zero"), "there is no noise called {noise}");
    ensure!(!uniform || matches!(noise, "" | "uniform"), "`uniform_noise` contradicts `noise`");
    let (centered, normalized): (bool, bool) = (setting(node, "centered")?, setting(node, "normalized")?);
    // The second version measures to the window's corner, unless it is both centered and normalized.
    let to_middle = node.op == "ExtractGlimpse" || centered && normalized;
    let start = |offset: f32, length: usize, size: i64| {
        let at = if normalized { offset * length as f32 } else { offset };
        let at = if centered && to_middle { at / 2.0 } else { at };
        let at = if centered { at + length as f32 / 2.0 } else { at };
        (if to_middle { at - size as f32 / 2.0 } else { at }) as i64
    };
    let shape = [batch, size[0] as usize, size[1] as usize, channels];
    let (images, offsets, mut result) =
        (floats(&operands[0])?, floats(&operands[2])?, zeroed::<f32>(&shape)?);
    for (index, pixel) in result.chunks_mut(channels.max(1)).enumerate() {
        let (image, steps) = (index / (shape[1] * shape[2]), [index / shape[2] % shape[1], index % shape[2]]);
        let [y, x] = [(0, height), (1, width)].map(|(axis, length)| {
            let at = start(offsets[2 * image + axis], length, size[axis]).saturating_add(steps[axis] as i64);
            usize::try_from(at).ok().filter(|&at| at < length)
        });
        match y.zip(x) {
            Some((y, x)) => {
                pixel.copy_from_slice(&images[((image * height + y) * width + x) * channels..][..channels])
            }
            None if noise == "zero" => {}
            None => return Err(LowerError::Unsupported("it fills in noise that has no seed".into())),
        }
    }
    Ok(vec![Tensor::new(&shape, result)])
}
