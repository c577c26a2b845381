//! `Dataset.load`: a function is given a dataset of the shards, and says how to read them.

use regraft_ir::Result;
use regraft_proto::{Message, TensorProto};
use regraft_tensor::{Bytes, Tensor};

use super::files::{Format, files};
use super::{SHARD, listed, open_within};
use crate::code::bad_step;
use crate::records::{self, Stream};
use crate::run::archive::Archive;
use crate::run::cursor::{Context, Cursor, Input, Next, Opened, Site};
use crate::run::dataset::Dataset;
use crate::run::function::Call;
use crate::stored::snapshot::Snapshot;
use crate::variants;

struct Load(Option<Input>);

pub(super) fn load(dataset: &Dataset, site: Site, cx: &mut Context) -> Opened {
    let (folder, library) = (dataset.string("path")?, cx.run.library());
    let snapshot = Snapshot::open(&library.disk.path(&folder)?)?;
    let shard = |names: &Vec<String>| {
        let paths = Vec::from_iter(
            names.iter().map(|name| Bytes::from(regraft_datasets::paths::join(&folder, name.as_bytes()))),
        );
        let operands = vec![
            Tensor::from_strings(&[paths.len()], paths).map_err(bad_step)?,
            Tensor::scalar(snapshot.width as i64),
        ];
        Ok(vec![Dataset::new(library.steps[&SHARD].clone(), operands, 0)?.into_tensor()])
    };
    let shards = listed(1, snapshot.shards.iter().map(shard).collect::<Result<Vec<_>>>()?, cx)?;
    let reader = Call::of(dataset, "reader_func", "reader_func_other_args", &cx.run)?
        .on(vec![shards], site.child(0))?;
    Ok(Box::new(Load(Some(open_within(&reader, site.child(1), cx)?))))
}

impl Cursor for Load {
    fn next(&mut self, cx: &mut Context) -> Next {
        self.0.as_mut().map_or(Ok(None), |input| input.next(cx))
    }

    fn keep(&mut self, archive: &mut Archive) -> Result<()> {
        archive.input(&mut self.0)
    }
}

/// With the number of records that make an element.
struct Shard(i64);

pub(super) fn shard(dataset: &Dataset, _: Site, _: &mut Context) -> Opened {
    match &dataset.operands[..] {
        [names, width] if let Ok([width @ (1..)]) = width.to_i64s().as_deref() => {
            files(names, None, Shard(*width))
        }
        _ => Err(bad_step("a shard needs its files, and at least one component")),
    }
}

impl Format for Shard {
    fn read(&mut self, stream: &mut Stream, _: &mut Context) -> Next {
        let mut element = Vec::new();
        while (element.len() as i64) < self.0 {
            let record = match records::read(stream) {
                Ok(None) if element.is_empty() => return Ok(None),
                Ok(record) => record.ok_or_else(|| stream.damaged("the file ends within an element"))?,
                Err(error) => {
                    return Err(error.note(
                        "records of this layout cannot be skipped: the later ones would be out of step",
                    ));
                }
            };
            let proto =
                TensorProto::decode(record).map_err(|_| stream.damaged("a record that is no tensor ends"))?;
            element.push(variants::import(&proto).map_err(|error| error.in_file(&stream.path))?);
        }
        Ok(Some(element))
    }
}
