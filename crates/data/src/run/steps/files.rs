//! Reads a list of files one after the other.

use regraft_ir::{Diagnostic, Result};
use regraft_tensor::{Bytes, Tensor};

use crate::code::{self, bad_step};
use crate::records::{Compression, Stream};
use crate::run::archive::Archive;
use crate::run::cursor::{Context, Cursor, Next, Opened};

/// How a file is cut into elements.
pub(super) trait Format: Send + 'static {
    /// Moves past what comes before the first element of the file at this position.
    fn start(&mut self, _stream: &mut Stream, _file: usize) -> Result<()> {
        Ok(())
    }

    /// After an error that has consumed nothing, the rest of the file is given up.
    fn read(&mut self, stream: &mut Stream, cx: &mut Context) -> Next;
}

struct Files<F> {
    format: F,
    names: Vec<Bytes>,
    compression: Option<Compression>,
    /// How many files have been opened.
    opened: usize,
    stream: Option<Stream>,
}

/// Without a `compression`, each file's content decides.
pub(super) fn files(names: &Tensor, compression: Option<Compression>, format: impl Format) -> Opened {
    let names = names.strings().map_err(bad_step)?.into_owned();
    Ok(Box::new(Files { format, names, compression, opened: 0, stream: None }))
}

impl<F: Format> Files<F> {
    fn open(&self, offset: u64, cx: &Context) -> Result<Stream> {
        let name = self.names.get(self.opened.wrapping_sub(1)).ok_or_else(crate::run::archive::damaged)?;
        Stream::open(&cx.run.library().disk.path(name)?, self.compression, offset)
    }
}

impl<F: Format> Cursor for Files<F> {
    fn next(&mut self, cx: &mut Context) -> Next {
        loop {
            if let Some(stream) = &mut self.stream {
                let before = stream.offset();
                match self.format.read(stream, cx) {
                    Ok(None) => self.stream = None,
                    next => {
                        self.stream.take_if(|stream| next.is_err() && stream.offset() == before);
                        return next;
                    }
                }
            }
            if self.opened >= self.names.len() {
                return Ok(None);
            }
            self.opened += 1;
            let mut stream = self.open(0, cx)?;
            self.format.start(&mut stream, self.opened - 1)?;
            self.stream = Some(stream);
        }
    }

    fn keep(&mut self, archive: &mut Archive) -> Result<()> {
        let mut place = self.stream.as_ref().map(|stream| (stream.offset(), stream.size));
        archive.keep(&mut self.opened)?;
        archive.keep(&mut place)?;
        if let Some((offset, size)) = place.filter(|_| archive.is_loading()) {
            let stream = self.open(offset, &archive.context)?;
            if stream.size != size {
                let message = format!(
                    "the file had {size} bytes when the position was saved, and now has {}",
                    stream.size
                );
                return Err(Diagnostic::new(code::BAD_POSITION, message)
                    .in_file(&stream.path)
                    .help("start the epoch again"));
            }
            self.stream = Some(stream);
        }
        Ok(())
    }
}
