#include "check/edge_menu.h"

#include "base/memory.h"
#include "base/text.h"

static void add_pick(kb_menu *menu, int field, kb_case_builder_rule rule, int64_t whole) {
    KB_APPEND(menu->items, menu->count, (kb_pick){field, rule, {.whole = whole}});
}

static bool add_setting(kb_menu *menu, const kb_family *family, int index, kb_error *error) {
    const kb_field *field = &family->fields[index];
    if (field->type == KB_FIELD_CHAIN) {
        add_pick(menu, index, KB_AT_VALUE, 0);
    }
    for (int64_t i = 0; field->type == KB_FIELD_BOOL ? i < 2 : field->words && field->words[i]; i++) {
        add_pick(menu, index, KB_AT_VALUE, i + (field->type == KB_FIELD_CHAIN));
    }
    kb_strings texts = {0};
    kb_strings_split(&texts, field->edge_values ? field->edge_values : "", " ");
    bool valid = true;
    for (size_t i = 0; i < texts.count && valid; i++) {
        kb_value value = {0};
        valid = kb_field_parse(field, texts.items[i], &value, error);
        add_pick(menu, index, KB_AT_VALUE, value.whole);
    }
    kb_strings_free(&texts);
    return valid;
}

bool kb_menu_read(const kb_family *family, kb_menu *menu, kb_error *error) {
    for (int i = 0; i < family->field_count; i++) {
        if (family->fields[i].role == KB_STRIDE) {
            add_pick(menu, i, KB_AT_DEFAULT, 0);
            add_pick(menu, i, KB_PADDED, 3);
            add_pick(menu, i, KB_ROUNDED, 16);
        } else if (family->fields[i].role == KB_SETTING && !add_setting(menu, family, i, error)) {
            return false;
        }
    }
    for (int threads = 1; threads <= 4; threads++) {
        add_pick(menu, -1, KB_AT_VALUE, threads);
    }
    return true;
}

void kb_pick_apply(kb_case_builder *case_builder, const kb_pick *chosen) {
    if (chosen->field < 0) {
        case_builder->threads = (int)chosen->value.whole;
    } else {
        kb_case_builder_set(case_builder, chosen->field, chosen->rule, chosen->value.whole);
    }
}

kb_case_builder kb_menu_draw(const kb_menu *menu, kb_random *random, kb_case_builder case_builder) {
    for (size_t first = 0, end = 0; first < menu->count; first = end) {
        while (end < menu->count && menu->items[end].field == menu->items[first].field) {
            end++;
        }
        const int64_t count = (int64_t)(end - first),
                      drawn = kb_random_between(random, 0, count + count / 3 - 1);
        kb_pick_apply(&case_builder, &menu->items[first + (size_t)(drawn < count ? drawn : 0)]);
    }
    return case_builder;
}
