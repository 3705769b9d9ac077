# The HTML report's own files, which src/report/format_html.c joins into one page.
# The scripts share one scope. What runs as they load may use only the files before it.
HTML_BASICS := $(addprefix src/report/html/,dom.js units.js)
HTML_MAIN := src/report/html/main.js
HTML_SCRIPTS := $(HTML_BASICS) \
	$(filter-out $(HTML_BASICS) $(HTML_MAIN),$(sort $(wildcard src/report/html/*.js))) $(HTML_MAIN)
HTML_FILES := src/report/html/page.html $(addprefix src/report/html/,colours.css layout.css tables.css charts.css) \
	$(HTML_SCRIPTS)
GENERATED_SOURCES += $(BUILD)/gen/kb_html_files.c

$(eval $(call EMBED,kb_html_files,$(HTML_FILES)))

.PHONY: lint-html

# Debian's eslint finds its modules only under Debian's own node, unless told. Names that one script takes from
# another are checked on the scripts joined.
ESLINT = NODE_PATH=/usr/share/nodejs eslint --format unix --no-eslintrc --config src/report/html/eslintrc.json

lint-html:
	@tidy -quiet -errors src/report/html/page.html
	@$(ESLINT) --rule 'no-undef: off' --rule 'no-unused-vars: off' $(HTML_SCRIPTS)
	@cat $(HTML_SCRIPTS) | $(ESLINT) --stdin --stdin-filename joined.js
