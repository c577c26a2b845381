use std::fmt;

macro_rules! dtypes {
    ($($variant:ident = $number:literal, $short:literal, $long:literal, $bytes:expr;)*) => {
        /// An element type. Whether a value is a reference is kept apart from it.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[non_exhaustive]
        pub enum DType {
            $(#[doc = concat!("`", $long, "`")] $variant = $number,)*
        }

        impl DType {
            /// Every type, in the order of TensorFlow's numbers.
            pub const ALL: &[DType] = &[$(DType::$variant),*];

            /// The type with this number in TensorFlow's `DataType`, without the 100 that marks references.
            pub fn from_number(number: i32) -> Option<DType> {
                match number {
                    $($number => Some(DType::$variant),)*
                    _ => None,
                }
            }

            /// The name in our text form and messages, such as `f32`.
            pub fn name(self) -> &'static str {
                match self {
                    $(DType::$variant => $short,)*
                }
            }

            /// The name in TensorFlow's Python API, such as `float32`.
            pub fn python_name(self) -> &'static str {
                match self {
                    $(DType::$variant => $long,)*
                }
            }

            /// Bytes an element; `None` for strings and handles.
            pub fn byte_size(self) -> Option<usize> {
                match self {
                    $(DType::$variant => $bytes,)*
                }
            }
        }
    };
}

dtypes! {
    Unknown = 0, "unknown", "unknown", None;
    F32 = 1, "f32", "float32", Some(4);
    F64 = 2, "f64", "float64", Some(8);
    I32 = 3, "i32", "int32", Some(4);
    U8 = 4, "u8", "uint8", Some(1);
    I16 = 5, "i16", "int16", Some(2);
    I8 = 6, "i8", "int8", Some(1);
    String = 7, "string", "string", None;
    C64 = 8, "c64", "complex64", Some(8);
    I64 = 9, "i64", "int64", Some(8);
    Bool = 10, "bool", "bool", Some(1);
    QI8 = 11, "qi8", "qint8", Some(1);
    QU8 = 12, "qu8", "quint8", Some(1);
    QI32 = 13, "qi32", "qint32", Some(4);
    BF16 = 14, "bf16", "bfloat16", Some(2);
    QI16 = 15, "qi16", "qint16", Some(2);
    QU16 = 16, "qu16", "quint16", Some(2);
    U16 = 17, "u16", "uint16", Some(2);
    C128 = 18, "c128", "complex128", Some(16);
    F16 = 19, "f16", "float16", Some(2);
    Resource = 20, "resource", "resource", None;
    Variant = 21, "variant", "variant", None;
    U32 = 22, "u32", "uint32", Some(4);
    U64 = 23, "u64", "uint64", Some(8);
    F8E5M2 = 24, "f8e5m2", "float8_e5m2", Some(1);
    F8E4M3Fn = 25, "f8e4m3fn", "float8_e4m3fn", Some(1);
    F8E4M3Fnuz = 26, "f8e4m3fnuz", "float8_e4m3fnuz", Some(1);
    F8E4M3B11Fnuz = 27, "f8e4m3b11fnuz", "float8_e4m3b11fnuz", Some(1);
    F8E5M2Fnuz = 28, "f8e5m2fnuz", "float8_e5m2fnuz", Some(1);
    I4 = 29, "i4", "int4", Some(1);
    U4 = 30, "u4", "uint4", Some(1);
    I2 = 31, "i2", "int2", Some(1);
    U2 = 32, "u2", "uint2", Some(1);
    F4E2M1Fn = 33, "f4e2m1fn", "float4_e2m1fn", Some(1);
}

impl DType {
    /// The number in TensorFlow's `DataType`.
    pub fn number(self) -> i32 {
        self as i32
    }

    /// Accepts our names (`f32`), Python's (`float32`) and those of op signatures (`float`).
    pub fn from_name(name: &str) -> Option<DType> {
        match name {
            "float" => Some(DType::F32),
            "double" => Some(DType::F64),
            "half" => Some(DType::F16),
            _ => DType::ALL.iter().copied().find(|dtype| dtype.name() == name || dtype.python_name() == name),
        }
    }

    /// The [`Element`](crate::Element) type that holds this one's bits: a quantized type is its integer.
    pub fn storage(self) -> DType {
        use DType::*;
        match self {
            QI8 | I4 | I2 => I8,
            QU8 | U4 | U2 | F8E5M2 | F8E4M3Fn | F8E4M3Fnuz | F8E4M3B11Fnuz | F8E5M2Fnuz | F4E2M1Fn => U8,
            QI16 => I16,
            QU16 => U16,
            QI32 => I32,
            other => other,
        }
    }

    /// Whether this is `f16`, `bf16`, `f32` or `f64`.
    pub fn is_float(self) -> bool {
        matches!(self, DType::F16 | DType::BF16 | DType::F32 | DType::F64)
    }

    /// Whether this is `c64` or `c128`.
    pub fn is_complex(self) -> bool {
        matches!(self, DType::C64 | DType::C128)
    }

    /// Whether this is a plain integer of 8 to 64 bits.
    pub fn is_integer(self) -> bool {
        self.integer_range().is_some()
    }

    /// Whether this is a resource or a variant, whose contents have no bytes.
    pub fn is_handle(self) -> bool {
        matches!(self, DType::Resource | DType::Variant)
    }

    /// The least and greatest value of a plain integer type.
    pub fn integer_range(self) -> Option<(i128, i128)> {
        use DType::*;
        let bits = 8 * self.byte_size()?;
        match self {
            I8 | I16 | I32 | I64 => Some((-(1 << (bits - 1)), (1 << (bits - 1)) - 1)),
            U8 | U16 | U32 | U64 => Some((0, (1 << bits) - 1)),
            _ => None,
        }
    }
}

impl fmt::Display for DType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}
