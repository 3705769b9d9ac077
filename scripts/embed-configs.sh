#!/bin/sh
# Prints C source that defines kb_shipped_configs (src/spec/shipped.h) from the JSON files given.
# Plain C needs no host tool and no assembler directive, so it suits every cross compiler.
set -eu

echo '#include "spec/shipped.h"'
number=0
for file in "$@"; do
    bytes=$(od -An -v -tu1 "$file")
    echo "static const unsigned char config_${number}[] = {"
    echo "$bytes" | sed 's/[0-9][0-9]*/&,/g'
    echo '0};'
    number=$((number + 1))
done

echo 'const kb_shipped_config kb_shipped_configs[] = {'
number=0
for file in "$@"; do
    echo "    {\"$(basename "$file" .json)\", config_$number, sizeof config_$number - 1},"
    number=$((number + 1))
done
echo '    {NULL, NULL, 0},'
echo '};'
