//! The runtimes that regraft is compared with, and the files that each can start from.

use clap::ValueEnum;
use serde::Serialize;

#[derive(Clone, Copy, PartialEq, Serialize, ValueEnum)]
#[serde(rename_all = "lowercase")]
pub(super) enum Peer {
    Onnxruntime,
    Openvino,
    Tensorflow,
    Xla,
    /// Always uses one thread.
    Tract,
    #[value(hide = true)]
    OnnxruntimeCuda,
    #[value(hide = true)]
    OpenvinoGpu,
    /// No peer, but timed like one.
    #[value(hide = true)]
    RegraftPython,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Format {
    GraphDef,
    SavedModel,
    Onnx,
}

impl Peer {
    pub(super) fn title(self) -> &'static str {
        match self {
            Peer::Onnxruntime => "ONNX Runtime",
            Peer::Openvino => "OpenVINO",
            Peer::Tensorflow => "TensorFlow",
            Peer::Xla => "XLA",
            Peer::Tract => "tract",
            Peer::OnnxruntimeCuda => "ONNX Runtime with CUDA",
            Peer::OpenvinoGpu => "OpenVINO on the GPU",
            Peer::RegraftPython => "regraft from Python",
        }
    }

    /// Each is timed, and the fastest counts: OpenVINO's two readers find different fusions.
    pub(super) fn formats(self) -> &'static [Format] {
        match self {
            Peer::Onnxruntime | Peer::Tract | Peer::OnnxruntimeCuda | Peer::OpenvinoGpu => &[Format::Onnx],
            Peer::Openvino => &[Format::GraphDef, Format::Onnx],
            Peer::RegraftPython => &[Format::GraphDef],
            Peer::Tensorflow | Peer::Xla => &[Format::SavedModel],
        }
    }

    pub(super) fn is_single_threaded(self) -> bool {
        self == Peer::Tract
    }
}

impl Format {
    /// Its name in a model's folder.
    pub(super) fn file(self) -> &'static str {
        match self {
            Format::GraphDef => "frozen.pb",
            Format::SavedModel => "saved_model",
            Format::Onnx => "model.onnx",
        }
    }
}
