# Prints the variants that some build has and that no machine ran. Inputs: each machine's `kbench info` and
# its report, which lie in one folder. Both builds have a "scalar", so names carry the architecture.
# $unswept: the ISAs that were left out on purpose.
def folder: input_filename | sub("[^/]*$"; "");

[inputs | . + {folder: folder}] as $files
| ($files | map(select(.format == "kbench-info"))) as $infos
| ($infos | map({key: .folder, value: .machine.arch}) | from_entries) as $arch
| def names($folder): map("\(.family)/\(.variant) (\($arch[$folder]))")[];
  [$infos[] | .folder as $folder | .variants | map(select(.isa | IN($unswept | split(",")[]) | not))
   | names($folder)]
  - [$files[] | .folder as $folder | [.results[]? | select(.status | IN("pass", "fail"))] | names($folder)]
| unique | join(", ")
