/* The table of dtypes agrees with the enum that indexes it, and with the elements themselves. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "kbench/dtype.h"

static void each_row_is_in_its_place_and_has_a_name_of_its_own(void **state) {
    (void)state;
    for (int i = 0; i < KB_DTYPE_COUNT; i++) {
        const kb_dtype type = (kb_dtype)i, part = kb_dtype_part(type);
        kb_dtype named = KB_BOOL;
        assert_true(kb_dtype_from_name(kb_dtype_name(type), &named));
        assert_int_equal(named, type);
        if (kb_dtype_is_complex(type)) {
            assert_true(kb_dtype_is_float(part));
            assert_int_equal(kb_dtype_size(type), 2 * kb_dtype_size(part));
        } else {
            assert_int_equal(part, type);
        }
    }
}

static void an_element_holds_the_ends_of_its_range_and_takes_its_size(void **state) {
    (void)state;
    for (int i = 0; i < KB_DTYPE_COUNT; i++) {
        const kb_dtype type = kb_dtype_part((kb_dtype)i);
        const kb_dtype_traits *traits = kb_dtype_traits_of(type);
        void *pair = test_malloc(2 * traits->size); /* cmocka guards its ends */
        kb_element_set(type, pair, 0, traits->least);
        kb_element_set(type, pair, 1, traits->most);
        assert_true(kb_element_get(type, pair, 0) == traits->least);
        assert_true(kb_element_get(type, (char *)pair + traits->size, 0) == traits->most);
        assert_int_equal(traits->least < 0, traits->kind != KB_KIND_UNSIGNED);
        assert_int_equal(traits->fraction_bits > 0, kb_dtype_is_float(type));
        test_free(pair);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_row_is_in_its_place_and_has_a_name_of_its_own),
        cmocka_unit_test(an_element_holds_the_ends_of_its_range_and_takes_its_size),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
