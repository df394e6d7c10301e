# Where each dataset's files come from, and their SHA-256. A file's URL is a mirror plus its name.
# Mirrors are pinned to a commit and tried in order.
semeval:
  folder: semeval
  mirrors:
    - https://raw.githubusercontent.com/HITSZ-HLT/TPDG/429f9bfe69b2639a6005a013592a1c2d1827cc4a/data/
  files:
    trainingdata-all-annotations.txt: 7ab529629803ebeffb6628fbe898207c85e2fb50857e67bafef988363f8c923c
semevaltest:
  folder: semeval
  mirrors:
    - https://raw.githubusercontent.com/HITSZ-HLT/TPDG/429f9bfe69b2639a6005a013592a1c2d1827cc4a/data/
  files:
    testdata-taskA-all-annotations.txt: d3ad990af6e7c12d8a585ccb2121e2fc0026930401c0d6ee6da14cabc08d0b00
election:
  folder: election
  mirrors:
    - https://raw.githubusercontent.com/chuchun8/MTSD/7185b3b2743976cda342d49394e9f14b80236229/data/
  files:
    raw_train_trump_hillary.csv: 81b4b948b0898fb1fc8ddf9e48b3d22e11c9d3b03c367373275729e0a447269f
    raw_train_trump_ted.csv: fae7eea5ab87a57e769abbf3fe8395710298386c698c5f14c97c82b436835e11
    raw_train_hillary_bernie.csv: 13f5c3581ec9f404a6576cc1e20b6dcaf177a8a684fdf34a89a530490b0723c6
    raw_val_trump_hillary.csv: f998e3db92c3fc739bd5e33fb6bfb679cfd4647bef085ed1207ce062456e3efc
    raw_val_trump_ted.csv: 6ef84740dee3ab90cc736350eb89c9dc61fa526522421e3dd268bbd343054345
    raw_val_hillary_bernie.csv: b66ae1d5732e337ac8effb8791721bb1f448ebbb91533a699eb6a4a2d4978a9b
    raw_test_trump_hillary.csv: 0642d0788e6a38e3f5a89c11b11fe3a2c341ff3185d57dc8c5407343fd8afcde
    raw_test_trump_ted.csv: e901266809accfbda8aad94d4b736622353b85a7615b9f0379f064202bc0abac
    raw_test_hillary_bernie.csv: b2b54d97a48f52be2f3672b2a573af514d392fa4e30288992a45be16fdc02f13
srq:
  folder: srq
  mirrors:
    - https://raw.githubusercontent.com/jakeyap/Stance_Dataset_CMU/dee0b7e8c37088403cd56059a24fe154bc01e9de/data/
    - https://raw.githubusercontent.com/jakeyap/MultiTaskLearning/bd7b14070aa5fca16696e70c496b7e5dc087623c/data/srq/
  files:
    stance_dataset.json: 8ad5d765593a207f5795e62b199377db1fca500d97be004cf3161e226cd45ef0
wtwt:
  folder: wtwt
  mirrors:
    - https://raw.githubusercontent.com/chenyez/ZeroStance/96aa950ae54f3c8d0068c2d396d3c5a741fbbe8f/data/wtwt/
  files:
    raw_train_all_onecol.csv: 0d8ee3aa0ca6d86244923cc4799f2241cce8805ab6e2b5c694d6880d06586bb9
    raw_val_all_onecol.csv: 70b8cb3fddb0250fb0af8dfe0755cac5aaee6d772363a5fb186061152551dff2
    raw_test_all_onecol.csv: 9a867877cdd0302a798650253a1741a49e701420c29e4e9731d8a474c2949dc2
    keep_unrelated_remove_comment/raw_train_all_onecol.csv: 911a91d82b98699fa06cfc3099e6f3ef1751c36496168c6796078594dda1fd36
    keep_unrelated_remove_comment/raw_val_all_onecol.csv: b10ac609f8518903e44bcae3b1c14907f5420dfefaa57116d6728c14ea1a0194
    keep_unrelated_remove_comment/raw_test_all_onecol.csv: 8c02f1a0ac0eda0e47b0692b99096bd68979bbb5c8b69baab3781b3e668d93e8
covid:
  folder: covid
  mirrors:
    - https://raw.githubusercontent.com/WTAWTAW-UCIMLHack2021/ucimlhack2021/f8ec586a12294e2da0100ee31c61f1463a0e51f1/data/
  files:
    covid_lies.csv: 65f8e851a434f2df20b0c86454cb7ebd84fdc0f1f0cb28f5d5fe3c2895633d6d
