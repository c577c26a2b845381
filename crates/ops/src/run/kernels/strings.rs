//! The string ops that lookups are built with.

use regraft_ir::{Node, Result};
use regraft_tensor::{Bytes, DType, Tensor};

use super::elements::setting;
use super::{Kernel, State, bad_operand};

pub(super) const KERNELS: &[Kernel] = &[
    Kernel::new("StringToHashBucketFast", hash_bucket),
    Kernel::new("StringJoin", join),
    Kernel::new("AsString", as_string),
];

/// The largest width or precision. A few bytes of a file can ask for any.
const MAX_DIGITS: usize = 1 << 12;

fn hash_bucket(_: &mut State, node: &Node, operands: &[Tensor]) -> Result<Vec<Tensor>> {
    let buckets = u64::try_from(setting::<i64>(node, "num_buckets")?).ok().filter(|&buckets| buckets > 0);
    let buckets = buckets.ok_or_else(|| bad_operand("`num_buckets` must be positive"))?;
    let strings = operands[0].strings().map_err(bad_operand)?;
    let numbers = strings.iter().map(|string| (farmhash2::fingerprint64(string) % buckets) as i64);
    Ok(vec![Tensor::new(operands[0].dims(), numbers.collect())])
}

fn join(_: &mut State, node: &Node, operands: &[Tensor]) -> Result<Vec<Tensor>> {
    let dims = operands.iter().map(Tensor::dims).find(|dims| !dims.is_empty()).unwrap_or_default();
    let spread = |operand: &Tensor| match operand.dims() {
        [] => Ok(operand.splat(dims).and_then(|all| Ok(all.strings()?.into_owned())).map_err(bad_operand)?),
        own if own == dims => Ok(operand.strings().map_err(bad_operand)?.into_owned()),
        own => Err(bad_operand(format!("strings of the shapes {dims:?} and {own:?} cannot be joined"))),
    };
    let (columns, separator) =
        (operands.iter().map(spread).collect::<Result<Vec<_>>>()?, setting::<Bytes>(node, "separator")?);
    let joined =
        |at: usize| columns.iter().map(|column| &*column[at]).collect::<Vec<_>>().join(&*separator).into();
    Ok(vec![
        Tensor::from_strings(dims, (0..dims.iter().product()).map(joined).collect()).map_err(bad_operand)?,
    ])
}

fn as_string(_: &mut State, node: &Node, operands: &[Tensor]) -> Result<Vec<Tensor>> {
    let (x, format) = (&operands[0], Format::of(node, operands[0].dtype())?);
    let texts: Result<Vec<_>, _> = match x.dtype() {
        DType::String if format.width == 0 => return Ok(vec![x.clone()]),
        DType::Bool => x.values::<bool>().map(|all| all.iter().map(bool::to_string).collect()),
        DType::U64 => {
            x.values::<u64>().map(|all| all.iter().map(|n| format.padded(n.to_string(), false)).collect())
        }
        dtype if dtype.is_float() => {
            x.to_f64s().map(|all| all.into_iter().map(|x| format.padded(format.float(x), true)).collect())
        }
        dtype if dtype.is_integer() => {
            let is_signed = dtype.integer_range().is_some_and(|(least, _)| least < 0);
            x.to_i64s().map(|all| all.iter().map(|n| format.padded(n.to_string(), is_signed)).collect())
        }
        dtype => return Err(bad_operand(format!("regraft cannot write {dtype} values in this format"))),
    };
    let strings = texts.map_err(bad_operand)?.into_iter().map(Bytes::from).collect();
    Ok(vec![Tensor::from_strings(x.dims(), strings).map_err(bad_operand)?])
}

/// A conversion of C's `printf`.
struct Format<'a> {
    flag: &'a str,
    width: usize,
    precision: usize,
    is_scientific: bool,
    is_shortest: bool,
}

impl<'a> Format<'a> {
    fn of(node: &'a Node, dtype: DType) -> Result<Format<'a>> {
        let digits = |name| setting::<i64>(node, name).map(|count| usize::try_from(count).ok());
        let (width, precision, flag) =
            (digits("width")?.unwrap_or(0), digits("precision")?, setting(node, "fill")?);
        let (is_scientific, is_shortest) = (setting(node, "scientific")?, setting(node, "shortest")?);
        let problem = match precision {
            _ if is_scientific && is_shortest => "`scientific` and `shortest` exclude each other",
            _ if !dtype.is_float() && (is_scientific || is_shortest || precision.is_some()) => {
                "`scientific`, `shortest` and `precision` are only for floats"
            }
            _ if width.max(precision.unwrap_or(0)) > MAX_DIGITS => "`width` or `precision` is too large",
            _ if !["", " ", "+", "-", "0"].contains(&flag) => "`fill` must be a space, `+`, `-` or `0`",
            _ => {
                return Ok(Format {
                    flag,
                    width,
                    precision: precision.unwrap_or(6),
                    is_scientific,
                    is_shortest,
                });
            }
        };
        Err(bad_operand(problem))
    }

    fn float(&self, x: f64) -> String {
        let scientific = |precision: usize| {
            let text = format!("{x:.precision$e}");
            let (mantissa, exponent) = text.split_once('e').expect("a finite number has an exponent");
            (mantissa.to_owned(), exponent.parse::<i64>().expect("an exponent is an integer"))
        };
        let trimmed = |text: &str| match text.contains('.') {
            true => text.trim_end_matches('0').trim_end_matches('.').to_owned(),
            false => text.to_owned(),
        };
        if !x.is_finite() {
            format!(
                "{}{}",
                if x.is_sign_negative() { "-" } else { "" },
                if x.is_nan() { "nan" } else { "inf" }
            )
        } else if self.is_shortest {
            let decimals = self.precision.saturating_sub(1);
            match scientific(decimals) {
                (_, exponent) if (-4..=decimals as i64).contains(&exponent) => {
                    trimmed(&format!("{x:.*}", (decimals as i64 - exponent) as usize))
                }
                (mantissa, exponent) => format!("{}e{exponent:+03}", trimmed(&mantissa)),
            }
        } else if self.is_scientific {
            let (mantissa, exponent) = scientific(self.precision);
            format!("{mantissa}e{exponent:+03}")
        } else {
            format!("{x:.*}", self.precision)
        }
    }

    fn padded(&self, number: String, is_signed: bool) -> String {
        let (sign, digits) = match number.strip_prefix('-') {
            Some(digits) => ("-", digits),
            None if is_signed && matches!(self.flag, " " | "+") => (self.flag, &*number),
            None => ("", &*number),
        };
        let missing = self.width.saturating_sub(sign.len() + digits.len());
        match self.flag {
            "-" => [sign, digits, &" ".repeat(missing)].concat(),
            "0" if digits.starts_with(|c: char| c.is_ascii_digit()) => {
                [sign, &"0".repeat(missing), digits].concat()
            }
            _ => [&" ".repeat(missing), sign, digits].concat(),
        }
    }
}
