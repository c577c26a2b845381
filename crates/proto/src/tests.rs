use bytes::Bytes;
use proptest::collection::{btree_map, vec};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::attr_value::{ListValue, Value};
use crate::wire::{Rope, WireError};
use crate::*;

fn to_text<M: Name>(message: &M) -> String {
    let mut out = Vec::new();
    text::from_binary::<M>(&message.encode_to_vec(), &mut out).unwrap();
    String::from_utf8(out).unwrap()
}

fn to_json<M: Name>(message: &M) -> String {
    let mut out = Vec::new();
    json::from_binary::<M>(&message.encode_to_vec(), &mut out).unwrap();
    String::from_utf8(out).unwrap()
}

fn from_text<M: Name + Default>(source: &str) -> M {
    M::decode(text::to_binary::<M>(source.as_bytes()).unwrap().as_slice()).unwrap()
}

fn from_json<M: Name + Default>(source: &str) -> M {
    M::decode(json::to_binary::<M>(source.as_bytes()).unwrap().as_slice()).unwrap()
}

fn attr_value() -> impl Strategy<Value = AttrValue> {
    let bytes = || vec(any::<u8>(), 0..200).prop_map(Bytes::from);
    let float = || any::<u32>().prop_map(f32::from_bits).prop_filter("JSON has one NaN", |f| !f.is_nan());
    let tensor = (bytes(), vec(any::<f64>(), 0..3), vec(any::<u64>(), 0..3), vec(any::<i32>(), 0..3));
    let list = (vec(float(), 0..4), vec(any::<i64>(), 0..4), vec(0..140, 0..3), vec(bytes(), 0..2));
    let value = prop_oneof![
        bytes().prop_map(Value::S),
        float().prop_map(Value::F),
        any::<bool>().prop_map(Value::B),
        list.prop_map(|(f, i, r#type, s)| Value::List(
            ListValue { f, i, r#type, s, ..<_>::default() }.into()
        )),
        tensor.prop_map(|(tensor_content, double_val, uint64_val, int_val)| {
            Value::Tensor(
                TensorProto { tensor_content, double_val, uint64_val, int_val, ..<_>::default() }.into(),
            )
        }),
    ];
    proptest::option::of(value).prop_map(|value| AttrValue { value })
}

fn graph() -> impl Strategy<Value = GraphDef> {
    let name = || vec(any::<char>(), 0..6).prop_map(String::from_iter);
    let node = (name(), vec(name(), 0..3), btree_map(name(), attr_value(), 0..4))
        .prop_map(|(name, input, attr)| NodeDef { name, input, attr, ..<_>::default() });
    (vec(node, 0..3), btree_map(0..3u32, 0..3u32, 0..3), btree_map(name(), any::<u64>(), 0..2)).prop_map(
        |(node, resource_arg_unique_id, name_to_trace_id)| GraphDef {
            node,
            library: Some(FunctionDefLibrary {
                function: vec![FunctionDef { resource_arg_unique_id, ..<_>::default() }],
                ..<_>::default()
            }),
            debug_info: Some(GraphDebugInfo { name_to_trace_id, ..<_>::default() }),
            ..<_>::default()
        },
    )
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 128, rng_seed: RngSeed::Fixed(1), ..<_>::default() })]

    #[test]
    fn both_forms_keep_every_bit(graph in graph()) {
        let binary = graph.encode_to_vec();
        prop_assert_eq!(&from_text::<GraphDef>(&to_text(&graph)).encode_to_vec(), &binary);
        prop_assert_eq!(&from_json::<GraphDef>(&to_json(&graph)).encode_to_vec(), &binary);
    }

    #[test]
    fn damaged_text_is_refused_or_decodes(graph in graph(), at: prop::sample::Index, byte: u8) {
        let mut source = to_text(&graph).into_bytes();
        *at.get_mut(&mut source) = byte;
        if let Ok(binary) = text::to_binary::<GraphDef>(&source) {
            prop_assert!(GraphDef::decode(binary.as_slice()).is_ok());
        }
    }
}

#[test]
fn floats_survive_parsers_that_go_through_a_double() {
    let f = vec![0.1, -0.0, f32::MAX, 7.038531e-26, f32::NEG_INFINITY, f32::NAN, -f32::NAN];
    let list = ListValue { f, ..<_>::default() };
    let text = to_text(&list);
    let words: Vec<_> = text.lines().map(|line| &line[3..]).collect();
    assert_eq!(
        words,
        ["0.1", "-0.0", "3.4028234663852886e38", "7.038530691851209e-26", "-inf", "nan", "-nan"]
    );
    assert_eq!(from_text::<ListValue>(&text).encode_to_vec(), list.encode_to_vec());
    assert!(to_json(&list).contains("\"-Infinity\",\n    \"NaN\""));
}

#[test]
fn text_may_be_written_by_hand() {
    let source = "\u{feff}# a comment\r\nlist < i: [0x10, -010, 3]; f: 1.5e+1f, b: t type: 3\r\n s: 'a\\x41' \"\\u00e9\\0\" >";
    let expected = ListValue {
        i: vec![16, -8, 3],
        f: vec![15.0],
        b: vec![true],
        r#type: vec![3],
        s: vec!["aAé\0".into()],
        ..<_>::default()
    };
    assert_eq!(from_text::<AttrValue>(source).value, Some(Value::List(expected.into())));
}

#[test]
fn json_takes_either_spelling() {
    let expected: TensorProto =
        from_text(r#"dtype: DT_INT64 tensor_shape {} int64_val: [1, 2, 30] tensor_content: "\373\377""#);
    let camel =
        r#"{"dtype": "DT_INT64", "tensorShape": {}, "int64Val": ["1", "2", "30"], "tensorContent": "+/8="}"#;
    let snake = r#"{"dtype": 9, "tensor_shape": {}, "int64_val": [1, 2.0, 3e1], "tensor_content": "-_8", "floatVal": null}"#;
    assert_eq!(from_json::<TensorProto>(camel), expected);
    assert_eq!(from_json::<TensorProto>(&format!("\u{feff}{snake}\r\n")), expected);
}

#[test]
fn an_any_is_expanded_where_its_type_is_known() {
    let expanded =
        r#"any_list { value { [type.googleapis.com/tensorflow.AssetFileDef] { filename: "a" } } }"#;
    let plain = r#"any_list { value { type_url: "type.googleapis.com/tensorflow.AssetFileDef" value: "\022\001a" } }"#;
    let collection: CollectionDef = from_text(plain);
    assert_eq!(from_text::<CollectionDef>(expanded), collection);
    assert!(to_json(&collection).contains(r#""filename": "a""#));
    assert_eq!(from_json::<CollectionDef>(&to_json(&collection)), collection);

    let foreign = Any { type_url: "x/other.Thing".into(), value: Bytes::new() };
    let error = json::from_binary::<Any>(&foreign.encode_to_vec(), &mut Vec::new()).unwrap_err();
    assert_eq!(error.to_string(), "the fields of `other.Thing` are not known");
}

#[test]
fn mistakes_in_text_are_located() {
    let error = |source: &str| text::to_binary::<NodeDef>(source.as_bytes()).unwrap_err().to_string();
    assert_eq!(
        error("op: 'A'\n inptu: 'x'"),
        "line 2, column 2: NodeDef has no field `inptu`; did you mean `input`?"
    );
    assert_eq!(error("op: 'A' op: 'B'"), "line 1, column 9: `op` is given twice");
    assert_eq!(error("op: 'A\n'"), "line 1, column 5: this string is never closed");
    assert_eq!(error("op: '\\377'"), "line 1, column 5: this string is not valid UTF-8");
    assert_eq!(error("op: '\\9'"), "line 1, column 6: this is not a valid escape");
    assert_eq!(error("attr { value { i: 1 f: 1"), "line 1, column 21: `i` and `f` cannot both be given");
    assert_eq!(error("attr { value { i: 1.5"), "line 1, column 19: expected an integer, found `1.5`");
    assert_eq!(
        error("attr { value { type: DT_FLAOT"),
        "line 1, column 22: `DT_FLAOT` is not a DataType; did you mean `DT_FLOAT`?"
    );
    assert_eq!(
        error("attr { value { type: 3000000000"),
        "line 1, column 22: 3000000000 is outside this field's range, -2147483648 to 2147483647"
    );
    assert_eq!(
        error("attr {"),
        "line 1, column 7: expected a field or a closing bracket, found the end of the file"
    );
    assert!(error(&"attr { value { func { ".repeat(10_000)).ends_with("messages nest more than 100 deep"));
}

#[test]
fn mistakes_in_json_are_located() {
    let error = |source: &str| json::to_binary::<NodeDef>(source.as_bytes()).unwrap_err().to_string();
    assert_eq!(
        error("{\n\"nmae\": 1}"),
        "line 2, column 6: NodeDef has no field `nmae`; did you mean `name`?"
    );
    assert_eq!(
        error(r#"{"attr": {"padding": {"s": "VALID"}}}"#),
        "line 1, column 34: invalid value: string \"VALID\", expected a string in base64"
    );
    assert!(error(r#"{"input": "x"}"#).ends_with("expected a list for `input`"));
    assert!(error(&r#"{"attr": {"a": {"func": "#.repeat(10_000)).ends_with("recursion limit exceeded"));
}

#[test]
fn weights_are_shared_in_both_directions() {
    let tensor = TensorProto { tensor_content: vec![7; 10_000].into(), dtype: 4, ..<_>::default() };
    let attr = AttrValue { value: Some(Value::Tensor(tensor.clone().into())) };
    let node = NodeDef { attr: [("value".into(), attr)].into(), ..<_>::default() };
    let (mut graph, mut meta) = (Rope::default(), Rope::default());
    graph.push_message(1, &node);
    meta.push_rope(2, graph);
    drop(node);
    assert!(!tensor.tensor_content.is_unique());

    let binary = Bytes::from(meta.to_vec());
    assert_eq!(binary.len(), meta.size());
    let graph = MetaGraphDef::decode(binary.clone()).unwrap().graph_def.unwrap();
    let Some(Value::Tensor(read)) = &graph.node[0].attr["value"].value else { panic!("{graph:?}") };
    assert_eq!(**read, tensor);
    assert!(binary.as_ptr_range().contains(&read.tensor_content.as_ptr()));
}

#[test]
fn a_cut_field_says_how_much_is_missing() {
    let found: Vec<_> = wire::fields(b"\x08\x01\x12\x05ab").collect();
    assert_eq!(found, [Ok((1, wire::Payload::Number(1))), Err(WireError::Cut { field: 2, missing: 3 })]);
}
