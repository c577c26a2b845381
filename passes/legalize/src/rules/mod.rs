//! The rules of `legalize-ops`. Each takes one step toward legal ops, and may leave work for another.

#[macro_use]
mod expression;

mod activations;
mod attrs;
mod axes;
mod bits;
mod boxes;
mod broadcast;
mod composite;
mod convolution;
mod diagonals;
mod driver;
mod edges;
mod einsum;
mod indexing;
mod layout;
mod math;
mod norm;
mod parsing;
mod quantized;
mod ranks;
mod resize;
mod retired;
mod scatter;
mod search;
mod segments;
mod site;
mod table;
#[cfg(test)]
mod tests;
mod transposed;
mod versions;
mod window;

pub(crate) use driver::step;
use site::Site;
use table::{Rule, attr, limit, missing};

/// Every rule, under its heading in the manual. Of those that are meant for a node, the first that fits is used.
const SECTIONS: &[(&str, &[&[Rule]])] = &[
    ("Newer versions and names", &[versions::RULES, parsing::RULES]),
    ("Arithmetic", &[activations::RULES, math::RULES, bits::RULES, norm::RULES, quantized::RULES]),
    ("Broadcasting and products", &[broadcast::RULES, einsum::RULES]),
    (
        "Convolutions and pools",
        &[layout::RULES, convolution::RULES, transposed::RULES, layout::FOR_OTHER_RULES],
    ),
    ("Images", &[resize::RULES, boxes::RULES]),
    ("Indexing", &[indexing::RULES, scatter::RULES, segments::RULES, search::RULES, diagonals::RULES]),
    ("High ranks", &[ranks::RULES]),
    ("Where old kernels differ", &[edges::RULES]),
    ("Retired ops", &[retired::RULES]),
    ("Ordinary ops, for targets without them", &[composite::RULES]),
];

fn all() -> impl Iterator<Item = &'static Rule> {
    SECTIONS.iter().flat_map(|(_, lists)| lists.iter().copied().flatten())
}
