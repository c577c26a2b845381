"""TensorFlow's objects that several tests start from."""

import tensorflow as tf

WORD = tf.TensorSpec([None], tf.string, "word")


class Scorer(tf.Module):
    """It has a variable, a table that is filled from an asset, and one that is filled from constants."""

    def __init__(self, folder):
        (folder / "words.txt").write_text("cat\ndog\nfox\n")
        self.words = tf.lookup.StaticHashTable(
            tf.lookup.TextFileInitializer(str(folder / "words.txt"), tf.string, -2, tf.int64, -1), 3
        )
        self.bonus = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(["fox"], [100.0]), 0.0)
        self.scores = tf.Variable([1.0, 2.0, 3.0, -1.0])

    @tf.function(input_signature=[WORD])
    def __call__(self, word):
        return tf.gather(self.scores, self.words.lookup(word)) + self.bonus.lookup(word)


WORDS, SCORES = ["dog", "fox", "owl"], [2.0, 103.0, -1.0]


class Tally(tf.Module):
    """Each call changes a variable and a table."""

    def __init__(self):
        self.calls = tf.Variable(0)
        self.seen = tf.lookup.experimental.MutableHashTable(tf.string, tf.int32, 0)

    @tf.function(input_signature=[WORD])
    def __call__(self, word):
        counts = self.seen.lookup(word) + 1
        self.seen.insert(word, counts)
        return {"calls": self.calls.assign_add(1), "counts": counts}


def write_records(path, count):
    with tf.io.TFRecordWriter(str(path)) as writer:
        for number in range(count):
            features = {
                "x": tf.train.Feature(float_list=tf.train.FloatList(value=[number, 1, -number / 4])),
                "id": tf.train.Feature(int64_list=tf.train.Int64List(value=[number])),
            }
            writer.write(tf.train.Example(features=tf.train.Features(feature=features)).SerializeToString())


def read_records(path):
    features = {"x": tf.io.FixedLenFeature([3], tf.float32), "id": tf.io.FixedLenFeature([], tf.int64)}
    return tf.data.TFRecordDataset(str(path)).map(lambda record: tf.io.parse_single_example(record, features))


def plain(element):
    """An element of TensorFlow's or of regraft's, in lists."""

    def listed(value):
        if hasattr(value, "to_list"):
            return value.to_list()
        return tf.convert_to_tensor(value).numpy().tolist() if not isinstance(value, bytes) else value

    if isinstance(element, dict):
        return {key: plain(value) for key, value in element.items()}
    if isinstance(element, tuple):
        return tuple(map(plain, element))
    is_text = tf.is_tensor(element) and element.dtype == tf.string and element.shape.rank == 0
    return element.numpy() if is_text else listed(element)


def epoch(elements):
    return [plain(element) for element in elements]
