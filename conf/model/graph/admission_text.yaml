_target_: lacuna.models.epmd.AdmissionText
similarity: 0.9 # episodes are joined where exp(-distance) is above this
dim: 100
least_words: 2000000 # a small cohort's texts are repeated until training reads this many
random_state: ${seed}
