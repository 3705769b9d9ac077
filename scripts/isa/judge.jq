# Prints one line for each thing that is wrong with a machine's sweep, and nothing if all is well.
# Input: the report. $info: `kbench info` there. $usable, $swept: ISAs, as in machines.txt.
def names: map("\(.family)/\(.variant)") | unique;
def list: split(",") | sort;

$info[0] as $info
| (if $usable == "-" then $info.machine.isas | sort else $usable | list end) as $usable
| (if $swept == "all" then $usable else $swept | list end) as $swept
| ($info.variants | map(select(.isa | IN($swept[]))) | names) as $wanted
| (.results // []) as $results
| (($info, .) | .machine.isas // empty | sort | select(. != $usable)
   | "found the ISAs \(join(",")), not \($usable | join(","))"),
  (select(.complete == false) | "the report is incomplete"),
  ($results | map(select(.status | IN("pass", "skip") | not)) | group_by([.family, .variant])[]
   | "\(.[0].family)/\(.[0].variant): \(length) cases went wrong, such as \(.[0].case): "
     + "\(.[0].failure.message // .[0].reason)"),
  (($wanted - ($results | map(select(.status != "skip")) | names))[] | "\(.) ran no case"),
  ((($results | names) - $wanted)[] | "\(.) ran, but should not have")
