# The HTML report's own files, which src/format/html.c joins into one page.
# The scripts share one scope. What runs as they load may use only the files before it.
HTML_BASICS := $(addprefix web/,dom.js units.js)
HTML_MAIN := web/main.js
HTML_SCRIPTS := $(HTML_BASICS) \
	$(filter-out $(HTML_BASICS) $(HTML_MAIN),$(sort $(wildcard web/*.js))) $(HTML_MAIN)
HTML_FILES := web/page.html $(addprefix web/,colours.css layout.css tables.css charts.css) \
	$(HTML_SCRIPTS)
GENERATED_SOURCES += $(BUILD)/gen/kb_html_files.c

$(eval $(call EMBED,kb_html_files,$(HTML_FILES)))

.PHONY: lint-html

# Debian's eslint finds its modules only under Debian's own node, unless told. Names that one script takes from
# another are checked on the scripts joined.
ESLINT = NODE_PATH=/usr/share/nodejs eslint --format unix --no-eslintrc --config web/eslintrc.json

lint-html:
	@tidy -quiet -errors web/page.html
	@$(ESLINT) --rule 'no-undef: off' --rule 'no-unused-vars: off' $(HTML_SCRIPTS)
	@cat $(HTML_SCRIPTS) | $(ESLINT) --stdin --stdin-filename joined.js
