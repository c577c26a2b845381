//! The derive that turns a pass's doc comments into its manual. Use it through `regraft_pass::prelude`.

use proc_macro::TokenStream;
use quote::quote;
use syn::ext::IdentExt;
use syn::punctuated::Punctuated;
use syn::{Attribute, Data, DeriveInput, Error, Expr, ExprLit, GenericArgument, Lit, Meta, PathArguments};
use syn::{Token, Type, parse_macro_input};

/// Implements `Describe` for a struct whose fields are a pass's options, named as serde names them.
#[proc_macro_derive(Describe)]
pub fn describe(input: TokenStream) -> TokenStream {
    expand(&parse_macro_input!(input)).unwrap_or_else(|error| error.into_compile_error().into())
}

fn expand(input: &DeriveInput) -> syn::Result<TokenStream> {
    let name = &input.ident;
    let Data::Struct(data) = &input.data else {
        return Err(Error::new_spanned(name, "a pass is a struct whose fields are its options"));
    };
    let kebab = match serde_setting(&input.attrs, "rename_all").as_deref() {
        None | Some("snake_case") => false,
        Some("kebab-case") => true,
        Some(_) => return Err(Error::new_spanned(name, "options are in kebab-case or snake_case")),
    };
    let mut options = Vec::new();
    for field in data.fields.iter().filter(|field| serde_setting(&field.attrs, "skip").is_none()) {
        let ident =
            field.ident.as_ref().ok_or_else(|| Error::new_spanned(field, "an option needs a name"))?;
        let plain = ident.unraw().to_string();
        let key = serde_setting(&field.attrs, "rename")
            .unwrap_or_else(|| if kebab { plain.replace('_', "-") } else { plain });
        let text = documentation(&field.attrs)
            .ok_or_else(|| Error::new_spanned(ident, "an option needs a doc comment, for the manual"))?;
        let kind = kind(&field.ty);
        options.push(quote!((#key, #kind, #text)));
    }
    let manual = documentation(&input.attrs)
        .ok_or_else(|| Error::new_spanned(name, "a pass needs a doc comment, which is its manual"))?;
    let (parameters, arguments, bounds) = input.generics.split_for_impl();
    // The trait is imported along with this derive, from whichever crate re-exports them.
    Ok(quote! {
        impl #parameters Describe for #name #arguments #bounds {
            const MANUAL: &'static str = #manual;
            const OPTIONS: &'static [(&'static str, &'static str, &'static str)] = &[#(#options),*];
        }
    }
    .into())
}

fn documentation(attrs: &[Attribute]) -> Option<String> {
    let lines = attrs.iter().filter(|attr| attr.path().is_ident("doc")).filter_map(|attr| text(&attr.meta));
    let lines: Vec<_> = lines.map(|line| line.strip_prefix(' ').unwrap_or(&line).to_owned()).collect();
    (!lines.is_empty()).then(|| lines.join("\n"))
}

/// The text of `#[serde(key = "text")]`, which is empty for `#[serde(key)]`.
fn serde_setting(attrs: &[Attribute], key: &str) -> Option<String> {
    attrs
        .iter()
        .filter(|attr| attr.path().is_ident("serde"))
        .filter_map(|attr| attr.parse_args_with(Punctuated::<Meta, Token![,]>::parse_terminated).ok())
        .flatten()
        .find(|setting| setting.path().is_ident(key))
        .map(|setting| text(&setting).unwrap_or_default())
}

fn text(meta: &Meta) -> Option<String> {
    match &meta.require_name_value().ok()?.value {
        Expr::Lit(ExprLit { lit: Lit::Str(text), .. }) => Some(text.value()),
        _ => None,
    }
}

/// What a value of this type is called in a pipeline file.
fn kind(ty: &Type) -> String {
    let Type::Path(path) = ty else { return "value".into() };
    let Some(last) = path.path.segments.last() else { return "value".into() };
    let item = match &last.arguments {
        PathArguments::AngleBracketed(list) => match list.args.first() {
            Some(GenericArgument::Type(item)) => Some(kind(item)),
            _ => None,
        },
        _ => None,
    };
    match (last.ident.to_string().as_str(), item) {
        ("Option", Some(item)) => item,
        ("Vec" | "BTreeSet", Some(item)) => format!("list of {item}s"),
        ("bool", _) => "boolean".into(),
        ("u8" | "u16" | "u32" | "u64" | "usize" | "i8" | "i16" | "i32" | "i64", _) => "integer".into(),
        ("f32" | "f64", _) => "number".into(),
        ("String" | "PathBuf", _) => "string".into(),
        _ => "value".into(),
    }
}
