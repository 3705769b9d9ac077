"""The sweep against deliberately broken embedding_bag kernels."""
import re

from faults import Fault, Suite, each_fault, mismatch, stray

ACCEPTED = Fault("mismatch", r"run returned KB_OK, expected an error: indices\[\d+\] is")

SUITE = Suite("embedding_bag", "faults_embedding_bag", {
    "right": None,
    "right_in_another_order": None,
    "allows_rows": stray("reads .*past the end of table", 1),
    "allows_negative": ACCEPTED._replace(shrunk=1),
    "checks_32_bits": ACCEPTED._replace(shrunk=1),
    "checks_after_reading": stray("reads .*past the end of table", 1),
    "skips_bad_index": ACCEPTED._replace(shrunk=1),
    "first_index_unchecked": ACCEPTED._replace(shrunk=1),
    "last_index_unchecked": ACCEPTED._replace(shrunk=1),
    "refuses_last_row": Fault("mismatch", "run returned status 1", 1),
    "reads_next_index": stray("reads .*past the end of indices", 1),
    "reads_whole_vectors": stray("reads .*past the end of table", 1),
    "writes_whole_vectors": stray("writes .*past the end of out", 1),
    "offset_in_32_bits": mismatch(shrunk=re.compile(r".*row_stride=\d{9,}")),
    "offset_in_index_type": mismatch(shrunk=re.compile(r"index=s32.*row_stride=\d{9,}")),
    "ignores_stride": mismatch(shrunk=re.compile(".*row_stride=.*")),
    "empty_bag_unwritten": mismatch("never written", 6),
    "empty_mean_is_nan": mismatch("got -?nan", 6),
    "adds_to_out": mismatch(shrunk=1),
    "column_tail": mismatch("never written", "rows=1,dim=107,bags=1,bag_size=1"),
    "long_bag_cut": mismatch(shrunk=600),
    "last_thread_idle": mismatch("never written", re.compile(".*threads=2")),
    "assumes_equal_bags": mismatch(shrunk=12),
    "skips_zero_weights": mismatch("expected nan", 4),
    "pads_with_row_0": mismatch("got -?nan", 12),
    "bf16_rows": mismatch(shrunk=1),
    "f16_denormals_flushed": mismatch(shrunk=None),
    "bytes_signed": mismatch(shrunk=4),
    "bias_unweighted": mismatch(shrunk=1),
    "keeps_offsets": mismatch("after an earlier call", re.compile(".*lengths=random.*")),
}, axes=("rows", "bags", "bag_size"))


@each_fault(SUITE)
def test_sweep_verdict(suite, name, seed):
    suite.assert_verdict(name, seed)
