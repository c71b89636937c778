# The man page comes from the built command's own help, so a cross build has none.
if !CROSS_COMPILING
nodist_man1_MANS = cli/manual/singa.1
endif
MANUAL_INPUTS = cli/manual/help_to_roff.awk cli/manual/make_page.sh cli/manual/singa.1.in
EXTRA_DIST += $(MANUAL_INPUTS)
CLEANFILES += cli/manual/singa.1

cli/manual/singa.1: $(MANUAL_INPUTS) cli/singa$(EXEEXT)
	$(AM_V_GEN)$(MKDIR_P) $(@D) && AWK='$(AWK)' $(SHELL) $(srcdir)/cli/manual/make_page.sh \
		cli/singa$(EXEEXT) $(srcdir)/cli/manual/singa.1.in >$@.new && mv $@.new $@
