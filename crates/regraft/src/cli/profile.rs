//! What `bench --profile` prints: each kernel against the machine's limits.

use serde::Serialize;

use super::show;
use crate::{KernelProfile, Limits, Profile};

#[derive(Serialize)]
pub(super) struct Report {
    /// A GPU's are not measured.
    #[serde(flatten)]
    limits: Option<Peaks>,
    call_ms: f64,
    kernels_ms: f64,
    kernels: Vec<Kernel>,
}

#[derive(Serialize)]
struct Peaks {
    threads: usize,
    peak_gflops: f64,
    memory_gb_per_s: f64,
    cache_gb_per_s: f64,
}

#[derive(Serialize)]
struct Kernel {
    function: String,
    kind: &'static str,
    nodes: Vec<String>,
    ms: f64,
    calls: f64,
    flops: f64,
    bytes: f64,
    gflops: f64,
    gb_per_s: f64,
    limit: Option<&'static str>,
    share_of_limit: Option<f64>,
}

impl Kernel {
    fn new(kernel: KernelProfile, limits: Option<&Limits>) -> Kernel {
        let KernelProfile { function, kind, nodes, time, launches, flops, bytes, .. } = kernel;
        let rate = |amount: f64| if time.is_zero() { 0.0 } else { amount / time.as_secs_f64() };
        let nearest = limits.map(|limits| {
            // What moves faster than memory can must be coming from a cache.
            let (source, bandwidth) = if rate(bytes) > limits.memory_bandwidth {
                ("cache", limits.cache_bandwidth)
            } else {
                ("memory", limits.memory_bandwidth)
            };
            let (computing, moving) = (rate(flops) / limits.flops, rate(bytes) / bandwidth);
            if computing >= moving { ("fma", computing) } else { (source, moving) }
        });
        let (limit, share_of_limit) = nearest.unzip();
        Kernel {
            function,
            kind,
            nodes: nodes.iter().map(ToString::to_string).collect(),
            ms: time.as_secs_f64() * 1e3,
            calls: launches,
            flops,
            bytes,
            gflops: rate(flops) / 1e9,
            gb_per_s: rate(bytes) / 1e9,
            limit,
            share_of_limit,
        }
    }

    fn row(&self, call_ms: f64) -> [String; 10] {
        let nodes = match &self.nodes[..] {
            [first, between @ .., last] if between.len() > 1 => {
                format!("{first}, {} more, {last}", between.len())
            }
            few => few.join(", "),
        };
        [
            format!("{:8.4}", self.ms),
            format!("{:5.1}%", 100.0 * self.ms / call_ms),
            format!("{:5.0}", self.calls),
            format!("{:7.1}", self.gflops),
            format!("{:>10}", show::bytes(self.bytes as u64)),
            format!("{:6.1}", self.gb_per_s),
            self.limit
                .zip(self.share_of_limit)
                .map(|(limit, share)| format!("{:3.0}% of {limit}", 100.0 * share))
                .unwrap_or_default(),
            self.kind.into(),
            self.function.clone(),
            nodes,
        ]
    }
}

impl Report {
    pub(super) fn new(profile: Profile, limits: Option<&Limits>) -> Report {
        let kernels: Vec<_> = profile.kernels.into_iter().map(|kernel| Kernel::new(kernel, limits)).collect();
        Report {
            limits: limits.map(|limits| Peaks {
                threads: limits.threads,
                peak_gflops: limits.flops / 1e9,
                memory_gb_per_s: limits.memory_bandwidth / 1e9,
                cache_gb_per_s: limits.cache_bandwidth / 1e9,
            }),
            call_ms: profile.time.as_secs_f64() * 1e3,
            kernels_ms: kernels.iter().fold(0.0, |total, kernel| total + kernel.ms),
            kernels,
        }
    }

    pub(super) fn text(&self) -> String {
        let Report { call_ms, kernels_ms, .. } = self;
        let heading = [
            "      ms",
            "  call",
            "calls",
            "GFLOP/s",
            "     moved",
            "  GB/s",
            "limit",
            "kind",
            "function",
            "nodes",
        ];
        let rows = self.kernels.iter().map(|kernel| kernel.row(*call_ms));
        let limits = match &self.limits {
            Some(Peaks { threads, peak_gflops, memory_gb_per_s, cache_gb_per_s }) => format!(
                "limits on {threads} thread{}: {peak_gflops:.1} GFLOP/s (fma), {memory_gb_per_s:.1} GB/s (memory), \
                 {cache_gb_per_s:.1} GB/s (cache)",
                if *threads == 1 { "" } else { "s" },
            ),
            None => format!(
                "{:.0} dispatches a call; each time includes the wait for a submission of its own",
                self.kernels.iter().fold(0.0, |total, kernel| total + kernel.calls)
            ),
        };
        format!(
            "\n{}\n{kernels_ms:.3} ms in kernels, of {call_ms:.3} ms a call while they are timed\n{limits}\n",
            show::table([heading.map(String::from)].into_iter().chain(rows)),
        )
    }
}
