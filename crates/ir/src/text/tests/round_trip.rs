use proptest::collection::{btree_map, vec};
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{Config, RngSeed};
use regraft_tensor::{Bytes, DType, Shape, Size, Symbol, Tensor};

use crate::text::{parse, print};
use crate::toy::Toy;
use crate::*;

fn name() -> impl Strategy<Value = Name> {
    let pieces =
        vec!["a", "T", "value", "dtype", "/", "-", ":1", "\"", "\\", " ", "\n", "é", "\u{202e}", "as"];
    vec(select(pieces), 0..3).prop_map(|pieces| pieces.concat().into())
}

fn bytes() -> impl Strategy<Value = Bytes> {
    vec(any::<u8>(), 0..48).prop_map(Bytes::from)
}

fn size() -> impl Strategy<Value = Size> {
    let leaf = prop_oneof![(0..9i64).prop_map(Size::new), (0..3u32).prop_map(|n| Size::from(Symbol(n)))];
    leaf.prop_recursive(3, 8, 2, |inner| {
        (inner.clone(), inner, 0..7).prop_map(|(a, b, op)| match op {
            0 => a + b,
            1 => a - b,
            2 => a * b,
            3 => a.floor_div(b),
            4 => a.lesser(b),
            5 => a.greater(b),
            _ => a.broadcast(b).unwrap_or(a),
        })
    })
}

fn shape() -> impl Strategy<Value = Shape> {
    let dim =
        prop::option::of(size().prop_map(|size| size.known().map_or(size, |number| number.abs().into())));
    prop::option::of(vec(dim, 0..3)).prop_map(|dims| dims.map_or(Shape::UNKNOWN, Shape::new))
}

fn ty() -> impl Strategy<Value = Type> {
    (select(DType::ALL), shape(), vec(prop::option::of(size()), 0..3), 0..6).prop_map(
        |(dtype, shape, elements, kind)| {
            let plain = Type::new(dtype, shape);
            match kind {
                0 => Type { is_ref: true, ..plain },
                1 => Type { held: Some([plain.clone()].into()), ..plain },
                2 => {
                    Type { shape: Shape::known(&[elements.len()]), elements: Some(elements.into()), ..plain }
                }
                _ => plain,
            }
        },
    )
}

fn tensor() -> impl Strategy<Value = Tensor> {
    let dtypes = DType::ALL.iter().filter(|&&dtype| dtype.byte_size().is_some() || dtype == DType::String);
    // These bytes make zeros of both signs, infinities and NaNs likely.
    let byte = prop_oneof![any::<u8>(), select(vec![0, 0x7f, 0x80, 0xff])];
    let parts =
        (select(dtypes.copied().collect::<Vec<_>>()), vec(0..7usize, 0..4), vec(byte, 1..40), any::<bool>());
    parts.prop_map(|(dtype, dims, pool, is_splat)| {
        let stored_dims = if is_splat { &[] } else { &dims[..] };
        let count: usize = stored_dims.iter().product();
        let bytes = pool.iter().cycle().map(|&byte| if dtype == DType::Bool { byte & 1 } else { byte });
        let stored = match dtype.byte_size() {
            Some(width) => Tensor::from_bytes(dtype, stored_dims, bytes.take(count * width).collect()),
            None => Tensor::from_strings(
                stored_dims,
                (0..count).map(|at| bytes.clone().take(at + 1).collect()).collect(),
            ),
        };
        if is_splat { stored.unwrap().splat(&dims) } else { stored }.unwrap()
    })
}

fn attrs() -> impl Strategy<Value = Attrs> {
    let leaf = prop_oneof![
        bytes().prop_map(Attr::String),
        any::<i64>().prop_map(Attr::Int),
        any::<u32>().prop_map(|bits| Attr::Float(f32::from_bits(bits))),
        any::<bool>().prop_map(Attr::Bool),
        select(DType::ALL).prop_map(Attr::Type),
        shape().prop_map(|shape| Attr::Shape(shape.without_symbols())),
        tensor().prop_map(Attr::from),
        name().prop_map(Attr::Placeholder),
        bytes().prop_map(Attr::Opaque),
    ];
    let attr = leaf.prop_recursive(2, 6, 3, |inner| {
        let function =
            |(name, attrs): (_, Vec<_>)| FunctionRef { name, attrs: attrs.into_iter().collect() }.into();
        prop_oneof![
            vec(inner.clone(), 0..3).prop_map(Attr::List),
            (name(), vec((name(), inner), 0..2)).prop_map(function)
        ]
    });
    vec((name(), attr), 0..3).prop_map(Attrs::from_iter)
}

fn node() -> impl Strategy<Value = Node> {
    let op =
        prop_oneof![name(), select(vec!["Add", "Const", "Placeholder", Node::ARGUMENT]).prop_map(Name::from)];
    let any_node = (op, attrs(), name(), vec(ty(), 0..3), prop::option::of(bytes())).prop_map(
        |(op, attrs, device, results, carried)| Node {
            attrs,
            device,
            carried: carried.map(Box::new),
            ..Node::new(op, []).with_results(results)
        },
    );
    prop_oneof![
        any_node,
        tensor().prop_map(Node::constant),
        (ty(), any::<bool>()).prop_map(|(ty, in_function)| super::complete::argument(ty, 0, in_function)),
    ]
}

fn graph() -> impl Strategy<Value = Graph> {
    let picks = || vec(any::<Index>(), 0..3);
    let mentions = vec((0..5, any::<Index>(), prop::option::of(name())), 0..6);
    (vec((name(), node(), picks(), picks()), 0..5), mentions).prop_map(|(drafts, mentions)| {
        let (mut nodes, mut values) = (Vec::new(), Vec::new());
        for (at, (name, mut node, operands, controls)) in drafts.into_iter().enumerate() {
            if !values.is_empty() {
                node.operands = operands.iter().map(|pick| *pick.get(&values)).collect();
                node.controls = controls.iter().map(|pick| NodeId::new(pick.index(at))).collect();
            }
            values.extend((0..node.results.len()).map(|port| NodeId::new(at).result(port)));
            nodes.push(node.named(format!("{at}{name}")));
        }
        let (mut graph, mut interface) = (Graph::from_nodes(nodes).unwrap(), Interface::default());
        for (kind, pick, key) in mentions.into_iter().filter(|_| !values.is_empty()) {
            let value: Value = *pick.get(&values);
            let key = key.unwrap_or_else(|| graph.value_name(value).into());
            match kind {
                0 => interface.inputs.push(Port { key, value }),
                1 => interface.outputs.push(Port { key, value }),
                2 => interface.targets.push(Target { key, node: value.node }),
                3 => interface.initializers.push(value.node),
                _ => interface.kept.push(value.node),
            }
        }
        graph.set_interface(interface);
        graph
    })
}

fn module() -> impl Strategy<Value = Module> {
    let carried = || btree_map(name(), bytes(), 0..2);
    let function = (graph(), attrs(), carried()).prop_map(|(body, attrs, carried)| Function {
        body: body.into_body(),
        attrs,
        carried,
    });
    let versions =
        (any::<i32>(), 0..2, vec(any::<i32>(), 0..2)).prop_map(|(producer, min_consumer, bad_consumers)| {
            Versions { producer, min_consumer, bad_consumers }
        });
    (graph(), btree_map(name(), function, 0..2), prop::option::of(versions), carried()).prop_map(
        |(main, functions, versions, carried)| Module { functions, versions, carried, ..Module::new(main) },
    )
}

/// All that a module holds, in a form that can be compared.
fn contents(module: &Module) -> impl PartialEq + std::fmt::Debug {
    let graphs = module
        .graphs()
        .map(|(name, graph)| (name, graph.is_body(), graph.nodes().collect::<Vec<_>>(), graph.interface()));
    let functions = module.functions.values().map(|function| (&function.attrs, &function.carried));
    (graphs.collect::<Vec<_>>(), functions.collect::<Vec<_>>(), &module.versions, &module.carried)
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn any_module_is_restored(module in module()) {
        let text = print(&module, &Toy);
        let restored = parse(&text, &Toy).unwrap();
        prop_assert_eq!(contents(&restored), contents(&module));
        prop_assert_eq!(print(&restored, &Toy), text);
    }

    #[test]
    fn damaged_text_is_refused_or_read_as_something_that_prints(module in module(), cuts in any::<[Index; 2]>()) {
        let text = print(&module, &Toy);
        let [head, tail] = cuts.map(|cut| text.floor_char_boundary(cut.index(text.len())));
        match parse(&format!("{}{}", &text[..head], &text[tail..]), &Toy) {
            Ok(read) => prop_assert!(parse(&print(&read, &Toy), &Toy).is_ok()),
            Err(error) => prop_assert!(error.to_string().contains("--> line ")),
        }
    }
}

#[test]
fn every_float_of_16_bits_is_restored() {
    for dtype in [DType::F16, DType::BF16] {
        for bits in 0..=u64::from(u16::MAX) {
            let mut text = String::new();
            super::tensor::write_float(&mut text, bits, dtype);
            assert_eq!(super::tensor::float_bits(&text, dtype), Some(bits), "{text}");
        }
    }
}
