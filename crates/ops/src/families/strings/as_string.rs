//! Writing numbers as C's `printf` does.

use regraft_ir::Node;
use regraft_tensor::{Bytes, Complex32, Complex64, DType, Tensor};

use crate::families::checked::{Results, setting};
use crate::{LowerError, Lowered, register_ops};

register_ops! {
    "AsString" => super::elementwise(as_string);
}

/// The largest width or precision. A few bytes of a file can ask for any.
const MAX_DIGITS: usize = 1 << 12;

fn as_string(node: &Node, operands: &[Tensor]) -> Results {
    let (x, format) = (&operands[0], Format::of(node, operands[0].dtype())?);
    let float = |x: f64| format.padded(format.float(x), true);
    let pair = |re: f64, im: f64| format!("({},{})", float(re), float(im)).into();
    let strings: Vec<Bytes> = match x.dtype() {
        DType::String => x.strings()?.iter().map(|text| format.aligned(text)).collect(),
        DType::Bool => x.values::<bool>()?.iter().map(|flag| flag.to_string().into()).collect(),
        DType::U64 => x.values::<u64>()?.iter().map(|n| format.padded(n.to_string(), false).into()).collect(),
        DType::C64 => x.values::<Complex32>()?.iter().map(|z| pair(z.re.into(), z.im.into())).collect(),
        DType::C128 => x.values::<Complex64>()?.iter().map(|z| pair(z.re, z.im)).collect(),
        dtype if dtype.is_float() => x.to_f64s()?.into_iter().map(|x| float(x).into()).collect(),
        dtype if dtype.is_integer() => {
            let is_signed = dtype.integer_range().is_some_and(|(least, _)| least < 0);
            x.to_i64s()?.iter().map(|n| format.padded(n.to_string(), is_signed).into()).collect()
        }
        dtype => return Err(LowerError::Unsupported(format!("it is not implemented for {dtype}"))),
    };
    Ok(vec![Tensor::from_strings(x.dims(), strings)?])
}

/// `%g` with this many significant digits.
pub(super) fn general(x: f64, precision: usize) -> String {
    Format { flag: "", width: 0, precision, is_scientific: false, is_shortest: true }.float(x)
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
    fn of(node: &'a Node, dtype: DType) -> Lowered<Format<'a>> {
        let digits = |name| setting::<i64>(node, name).map(|count| usize::try_from(count).ok());
        let (width, precision, flag) =
            (digits("width")?.unwrap_or(0), digits("precision")?, setting(node, "fill")?);
        let (is_scientific, is_shortest) = (setting(node, "scientific")?, setting(node, "shortest")?);
        let has_fraction = dtype.is_float() || dtype.is_complex();
        let problem = match precision {
            _ if is_scientific && is_shortest => "`scientific` and `shortest` exclude each other",
            _ if !has_fraction && (is_scientific || is_shortest || precision.is_some()) => {
                "`scientific`, `shortest` and `precision` are only for floats"
            }
            _ if width.max(precision.unwrap_or(0)) > MAX_DIGITS => "`width` or `precision` is too large",
            _ if !["", " ", "+", "-", "0", "#"].contains(&flag) => {
                "`fill` must be a space, `+`, `-`, `0` or `#`"
            }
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
        Err(LowerError::invalid(problem))
    }

    fn float(&self, x: f64) -> String {
        let mut text = self.digits(x);
        if self.flag == "#" && x.is_finite() && !text.contains('.') {
            text.insert(text.find('e').unwrap_or(text.len()), '.');
        }
        text
    }

    fn digits(&self, x: f64) -> String {
        let scientific = |precision: usize| {
            let text = format!("{x:.precision$e}");
            let (mantissa, exponent) = text.split_once('e').expect("a finite number has an exponent");
            (mantissa.to_owned(), exponent.parse::<i64>().expect("an exponent is an integer"))
        };
        let trimmed = |text: &str| match text.contains('.') && self.flag != "#" {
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

    fn aligned(&self, text: &Bytes) -> Bytes {
        match vec![b' '; self.width.saturating_sub(text.len())] {
            spaces if spaces.is_empty() => text.clone(),
            spaces if self.flag == "-" => [&text[..], &spaces].concat().into(),
            spaces => [&spaces, &text[..]].concat().into(),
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
