//! Newer parsers of `Example` records, as the first one.

use regraft_pass::prelude::*;

use super::site::MALFORMED;
use super::{Rule, Site, missing};

pub(super) const RULES: &[Rule] = &[
    missing(&["ParseExampleV2"], parse_v2, "`ParseExample`; a ragged feature is read as a sparse one")
        .unless("the records' rank is not known, or callers name a later result that has to be reshaped"),
    missing(&["ParseSingleExample"], parse_single, "`ParseExample` of one record")
        .unless("callers name a later result"),
];

fn parse_v2(site: &mut Site<'_, '_>) -> Outcome {
    let [records, names, sparse, dense, ragged] = site.operands()?;
    let counts = ["sparse_types", "Tdense", "ragged_value_types"].map(|name| types(site, name).len());
    let [sparse, dense, ragged] =
        [(sparse, counts[0]), (dense, counts[1]), (ragged, counts[2])].map(|(keys, count)| {
            let texts = site.constant_value(keys).and_then(|keys| Some(keys.strings().ok()?.to_vec()));
            let key = |at: usize| match texts.as_ref().filter(|texts| texts.len() == count) {
                Some(texts) => site.text(&texts[at]),
                None => Ok(op!(site, Gather(keys, at))),
            };
            (0..count).map(key).collect::<Outcome<Vec<_>>>()
        });
    (site.rank(records)? <= 1).or_skip("TensorFlow takes only a record or a vector of them")?;
    let (is_single, names) = (site.rank(records)? == 0, site.flat(names));
    parse(site, is_single, names, [[sparse?, ragged?].concat(), dense?], 5)
}

fn parse_single(site: &mut Site<'_, '_>) -> Outcome {
    let [sparse, dense] = ["sparse_keys", "dense_keys"].map(|name| {
        let keys = site.attr::<Vec<tensor::Bytes>>(name)?;
        keys.iter().map(|key| site.text(key)).collect::<Outcome<Vec<_>>>()
    });
    let names = Tensor::from_strings(&[0], Vec::new()).or_skip(MALFORMED)?;
    let names = site.constant(names);
    parse(site, true, names, [sparse?, dense?], 1)
}

fn types(site: &Site<'_, '_>, name: &str) -> Vec<DType> {
    site.attr(name).unwrap_or_default()
}

/// The sparse keys end with those of the ragged features. The defaults are the operands from `first_default` on.
fn parse(
    site: &mut Site<'_, '_>,
    is_single: bool,
    names: Value,
    [sparse, dense]: [Vec<Value>; 2],
    first_default: usize,
) -> Outcome {
    let [records] = site.operands()?;
    let (plain, splits) = (types(site, "sparse_types"), types(site, "ragged_split_types"));
    let all_types = [plain.clone(), types(site, "ragged_value_types")].concat();
    (all_types.len() == sparse.len() && sparse.len() == plain.len() + splits.len()).or_skip(MALFORMED)?;
    let records = site.flat(records);
    let operands =
        [&[records, names][..], &sparse, &dense, &site.root_node().operands[first_default..]].concat();
    let node = site.as_op("ParseExample", operands).with_attr("sparse_types", all_types);
    let node = node.with_attr("Nsparse", sparse.len() as i64).with_attr("Ndense", dense.len() as i64);
    if !is_single && splits.is_empty() {
        return site.give_node(node);
    }
    let (id, count) = (site.add(node), sparse.len());
    let mut results = Vec::new();
    for (part, ports) in [0, count, 2 * count]
        .map(|first| first..first + plain.len())
        .into_iter()
        .chain(std::iter::once(3 * count..3 * count + dense.len()))
        .enumerate()
    {
        results.extend(ports.map(|port| match (is_single, part, id.result(port)) {
            (true, 0, indices) => op!(site, Slice(indices, [0, 1], [{ -1 }, 1])),
            (true, 2, sizes) => site.slice(sizes, 1, None),
            (true, 3, values) => op!(site, Squeeze(values; squeeze_dims = vec![0i64])),
            (_, _, result) => result,
        }));
    }
    results.extend((plain.len()..count).map(|feature| id.result(count + feature)));
    for (feature, dtype) in (plain.len()..count).zip(splits) {
        let rows = op!(site, Reshape(Slice({ id.result(feature) }, [0, 0], [{ -1 }, 1]), [{ -1 }]));
        let lengths = op!(site, UnsortedSegmentSum(OnesLike(rows), Add(rows, 1.0), Add(Size(records), 1)));
        // A single record has no rows to split.
        let splits = if is_single { site.join(&[]) } else { op!(site, Cumsum(lengths, 0)) };
        results.push(site.cast(splits, dtype));
    }
    site.give_all(&results)
}
