CPU_ISA_SOURCES += \
	plugins/cpu/sequence/attention.c \
	plugins/cpu/sequence/attention.h \
	plugins/cpu/sequence/attention_gradient.c \
	plugins/cpu/sequence/attention_panels.c \
	plugins/cpu/sequence/attention_panels.h \
	plugins/cpu/sequence/attention_scores.c \
	plugins/cpu/sequence/dots.c \
	plugins/cpu/sequence/dots.h \
	plugins/cpu/sequence/gate_math.h \
	plugins/cpu/sequence/layer_norm.c \
	plugins/cpu/sequence/mttkrp.c \
	plugins/cpu/sequence/mttkrp.h \
	plugins/cpu/sequence/mttkrp_walk.c \
	plugins/cpu/sequence/panel.h \
	plugins/cpu/sequence/panel_copy.c \
	plugins/cpu/sequence/panel_product.c \
	plugins/cpu/sequence/recurrent.c \
	plugins/cpu/sequence/recurrent.h \
	plugins/cpu/sequence/recurrent_gradient.c \
	plugins/cpu/sequence/recurrent_products.c \
	plugins/cpu/sequence/recurrent_steps.c \
	plugins/cpu/sequence/recurrent_weights.c \
	plugins/cpu/sequence/sequence.h \
	plugins/cpu/sequence/sequence_ops.c \
	plugins/cpu/sequence/sparse.c
