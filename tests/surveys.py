"""Surveys of machines that aren't here, with made-up times, for the tests of the summary."""
from reports import report, result, skipped

X86 = ["scalar", "sse42", "avx", "avx2", "avx_vnni", "avx512", "avx512_vnni", "avx512_bf16"]
SAPPHIRE_RAPIDS = [*X86, "avx512_fp16", "amx"]
ARM = ["scalar", "neon", "neon_dot", "neon_i8mm", "neon_bf16", "sve"]
GAINS = {"scalar": 1, "sse42": 3.7, "avx": 6.9, "avx2": 12.4, "avx_vnni": 20, "avx512": 21.5,
         "avx512_vnni": 118, "avx512_bf16": 38, "neon": 3.9, "neon_dot": 29, "neon_i8mm": 55, "neon_bf16": 14,
         "sve": 4.4, "avx512_fp16": 31, "amx": 640, "onednn": 130, "cuda": 1500}
INT8, BF16 = {"avx_vnni", "avx512_vnni", "neon_dot", "neon_i8mm"}, {"avx512_bf16", "neon_bf16"}
ORIGINS = {"onednn": {"library": "onednn"}, "cuda": {"library": "cuda", "device": "Some GPU"}}


def takes(variant, family, dtype):
    if variant == "amx":
        return takes("avx512_vnni", family, dtype) or takes("avx512_bf16", family, dtype)
    if variant == "avx512_fp16":
        return (family, dtype) in {("compare", "f16"), ("minmax", "f16")}
    if variant in INT8:
        return family in ("gemm", "conv2d") and "8" in dtype
    if variant in ("sse42", "avx"):
        return dtype == "f32" or family == "attention" or not dtype and family != "qgemm"
    return variant not in BF16 or (family, dtype) == ("gemm", "bf16")


def survey(cases, isas, libraries=(), **machine):
    """`cases` are as `kbench list survey --format json` gives them."""
    results = []
    for index, case in enumerate(cases):
        params, family = case["params"], case["family"]
        shared = {"family": family, "params": params, "spec": "survey", "case_index": index}
        cold = params["cache"] == "cold"
        for variant in *isas, *libraries:
            gain = min(GAINS[variant], 5.2 + GAINS[variant] / 1e5) if cold else GAINS[variant]
            made = result(case["case"], variant, 1e7 / gain, speedup=gain, of_limit=0.87, gflops=9 * gain,
                          gbps=gain, bound_by="memory" if cold else "arithmetic")
            if not takes(variant, family, params.get("dtype", "")):
                made = skipped(case["case"], variant)
            results.append({**made, **shared, **ORIGINS.get(variant, {"isa": variant})})
    return report(results, machine={"cpu": "Some CPU", "isas": isas, "all_threads": 64, **machine})
