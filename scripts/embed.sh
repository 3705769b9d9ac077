#!/bin/sh
# Usage: embed.sh TABLE SUFFIX FILE...
# Prints C source that defines TABLE, an array of kb_embedded_file (kernels/embedded.h). SUFFIX, which may be empty,
# is cut from each name. Plain C needs no host tool and no assembler directive, so it suits every cross compiler.
set -eu
table=$1
suffix=$2
shift 2

echo '#include "embedded.h"'
number=0
for file in "$@"; do
    bytes=$(od -An -v -tu1 "$file")
    echo "static const unsigned char file_${number}[] = {"
    echo "$bytes" | sed 's/[0-9][0-9]*/&,/g'
    echo '0};'
    number=$((number + 1))
done

echo "const kb_embedded_file ${table}[] = {"
number=0
for file in "$@"; do
    echo "    {\"$(basename "$file" "$suffix")\", file_$number, sizeof file_$number - 1},"
    number=$((number + 1))
done
echo '    {NULL, NULL, 0},'
echo '};'
