//! Paths as a graph holds them: bytes, from any system, with either slash.

fn is_slash(byte: &u8) -> bool {
    matches!(byte, b'/' | b'\\')
}

/// Whether it names another machine's storage, as `gs://bucket/file` does.
pub fn is_url(path: &[u8]) -> bool {
    let scheme = path.iter().take_while(|byte| byte.is_ascii_alphanumeric()).count();
    scheme > 1 && path[scheme..].starts_with(b"://")
}

/// Whether it does not depend on the working folder, on the system that it comes from.
pub fn is_absolute(path: &[u8]) -> bool {
    let has_drive =
        matches!(path, [letter, b':', slash, ..] if letter.is_ascii_alphabetic() && is_slash(slash));
    path.first().is_some_and(is_slash) || has_drive || is_url(path)
}

/// The path with `/` for every slash.
pub fn forward(path: &[u8]) -> Vec<u8> {
    path.iter().map(|&byte| if byte == b'\\' { b'/' } else { byte }).collect()
}

/// The deepest folder that holds them all, with its final `/`; empty if there is none.
pub fn common_folder<'a>(paths: impl IntoIterator<Item = &'a [u8]>) -> Vec<u8> {
    let shared = paths.into_iter().map(forward).reduce(|mut shared, path| {
        shared.truncate(shared.iter().zip(&path).take_while(|(a, b)| a == b).count());
        shared
    });
    let mut shared = shared.unwrap_or_default();
    // A pattern's wildcards are no part of a folder's name.
    shared.truncate(shared.iter().take_while(|byte| !b"*?[".contains(byte)).count());
    shared.truncate(shared.iter().rposition(is_slash).map_or(0, |slash| slash + 1));
    shared
}

/// `rest` within `folder`, which is the working folder if it is empty.
pub fn join(folder: &[u8], rest: &[u8]) -> Vec<u8> {
    let slash: &[u8] = if folder.last().is_none_or(is_slash) { b"" } else { b"/" };
    [folder, slash, rest].concat()
}

/// The path with the folder `to` in place of `from`, if it lies in that. Every relative path lies in the empty folder.
pub fn moved(path: &[u8], from: &[u8], to: &[u8]) -> Option<Vec<u8>> {
    let (path, from) = (forward(path), forward(from));
    match from.strip_suffix(b"/").unwrap_or(&from) {
        _ if path.is_empty() || from.is_empty() && is_absolute(&path) => None,
        folder if path == folder => Some(if to.is_empty() { b".".into() } else { to.into() }),
        _ => Some(join(to, path.strip_prefix(&join(&from, b"")[..])?)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_folder_matches_whole_names_with_either_slash() {
        let moved = |path: &str, from: &str, to: &str| {
            moved(path.as_bytes(), from.as_bytes(), to.as_bytes())
                .map(|path| String::from_utf8(path).unwrap())
        };
        assert_eq!(moved(r"C:\data\a\x", "C:/data", "/mnt/").as_deref(), Some("/mnt/a/x"));
        assert_eq!(moved("/data", "/data/", "new").as_deref(), Some("new"));
        assert_eq!(moved("/data/x", "/", "").as_deref(), Some("data/x"));
        assert_eq!(moved("x", "", "gs://bucket").as_deref(), Some("gs://bucket/x"));
        assert_eq!([moved("/database/x", "/data", "new"), moved("/x", "", "new")], [None, None]);
        assert_eq!(common_folder([&b"/a/bc/*/x"[..], br"\a\bc\*\y"]), b"/a/bc/");
    }
}
