//! String attributes that hold one of a few words.

use regraft_ir::{Attr, FromAttr};

macro_rules! choices {
    ($($(#[$doc:meta])* $name:ident { $($(#[$variant_doc:meta])* $variant:ident = $word:literal,)+ })*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum $name {
            $($(#[$variant_doc])* $variant,)+
        }

        impl FromAttr<'_> for $name {
            fn from_attr(attr: &Attr) -> Option<$name> {
                match attr.to()? {
                    $($word => Some($name::$variant),)+
                    _ => None,
                }
            }
        }

        impl From<$name> for Attr {
            fn from(choice: $name) -> Attr {
                match choice {
                    $($name::$variant => $word.into(),)+
                }
            }
        }
    )*};
}

choices! {
    /// How a window meets the edge of an image.
    Padding {
        /// It stays inside.
        Valid = "VALID",
        /// The image is padded so that each size is only divided by the stride.
        Same = "SAME",
        /// The image is padded by the `explicit_paddings` attribute.
        Explicit = "EXPLICIT",
    }

    /// The order of an image's axes.
    DataFormat {
        /// Batch, height, width, channels.
        Nhwc = "NHWC",
        /// Batch, channels, height, width.
        Nchw = "NCHW",
        /// Batch, depth, height, width, channels.
        Ndhwc = "NDHWC",
        /// Batch, channels, depth, height, width.
        Ncdhw = "NCDHW",
        /// Like `Nchw`, with the channels in groups along a last axis.
        NchwVectC = "NCHW_VECT_C",
    }
}
