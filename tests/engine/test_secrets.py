"""What is masked, and what is not."""

import shlex

import pytest

from compilewatch.contract.measurements import Outcome
from compilewatch.contract.records import Result
from compilewatch.engine.secrets.masking import Secrets
from compilewatch.engine.secrets.names import credentials_in


@pytest.mark.parametrize("value", ["Zx81hunter22", "topsecretvalue", "p4$$/w0rd+x=="])
@pytest.mark.parametrize(
    "command",
    [
        "python train.py --api-key VALUE --epochs 2",
        "python train.py --token=VALUE",
        "python train.py --hf_token VALUE",
        "python train.py --wandb-key VALUE",
        "python train.py --clientSecret VALUE",
        "python train.py +logger.api_key=VALUE",
        "python train.py --env DB_PASS=VALUE",
        "python train.py --set=db.password=VALUE",
        """python train.py --config '{"lr": 1, "apiKey": "VALUE"}'""",
        "env OPENAI_KEY=VALUE python train.py",
        "env KEY=VALUE python train.py",
        "env PGPASSWORD=VALUE AWS_REGION=eu python train.py",
        "sh -c 'TOKEN=VALUE python train.py'",
        "sh -c 'export AWS_SECRET_ACCESS_KEY=VALUE; python train.py'",
        """bash -lc 'cd x && python train.py --password "VALUE" | tee log'""",
        "python train.py --db postgres://me:VALUE@db/runs",
        "python train.py --data 'https://host/x?a=1&access_token=VALUE&b=2'",
        "curl -H 'Authorization: Bearer VALUE' host",
        "curl -H 'Authorization: Basic VALUE' host",
        "curl --header 'X-Api-Key: VALUE' host",
        "curl -u me:VALUE host",
        "sh -c 'curl -u me:VALUE host'",
        "mysql -u root -pVALUE runs",
        "docker login -p VALUE registry",
        "sshpass -p VALUE ssh -p 22 host",
        "redis-cli -a VALUE",
        "python upload.py -u me -p VALUE",
        "python upload.py -P=VALUE --username me",
        "sh -c 'mysqldump -pVALUE runs > x && python train.py -p cosine'",
        """sh -c 'mkdir -p out; helm registry login -p "VALUE" host'""",
    ],
)
def test_a_secret_in_a_command_is_masked_there_and_in_output(command, value):
    words = [word.replace("VALUE", value) for word in shlex.split(command)]
    secrets = Secrets([words], {})
    expected = shlex.split(command.replace("//me:VALUE", "//VALUE").replace("VALUE", "***"))
    assert secrets.mask_command(words) == expected
    assert secrets.mask_command(expected) == expected
    assert secrets.mask(f"Logged in with {value}.") == "Logged in with ***."


@pytest.mark.parametrize(
    "command",
    ["train -p Tr0ub4dor&3", "train -pTr0ub4dor&3", "train -k x7KqP2mZr9LtB4vWn8Ye", "train a=x7KqP2mZr9LtB4vWn8Ye"],
)
def test_a_generated_value_is_masked_under_any_name(command):
    masked = " ".join(Secrets([command.split()], {}).mask_command(command.split()))
    assert masked == command.replace("Tr0ub4dor&3", "***").replace("x7KqP2mZr9LtB4vWn8Ye", "***")


@pytest.mark.parametrize("value", ["a b; c", "pw", "123456", 'it\'s "é"\\', "-x9!abc"])
def test_any_password_is_masked_whole(value):
    words = ["train", "--password", value, f"--db-password={value}"]
    secrets = Secrets([words], {})
    assert secrets.mask_command(words) == ["train", "--password", "***", "--db-password=***"]


@pytest.mark.parametrize(
    "command",
    [
        "python train.py --max-tokens 100 --tokenizer gpt2 --key-dim 64 --num-keys 12345678",
        "python train.py --eos-token '<|endoftext|>' --pad_token_id 50256 --token-dropout 0.1 --token 5",
        "python train.py --sort-key sequence_length --key state_dict --token-pooling attention",
        "python train.py --token-file token.txt --secret-name production --ssh-key ~/.ssh/id_ed25519",
        "python train.py --use-auth-token data.json --no-password x --token --verbose",
        "python -u train.py --model sk-learn-gradient-boosting --revision 0123456789abcdef0123456789abcdef01234567",
        "env SECRET_DIR=/run/secrets TOKENIZERS_PARALLELISM=false HF_HUB_DISABLE_IMPLICIT_TOKEN=1 python train.py",
        """sh -c 'python train.py --api-key "$OPENAI_KEY" --token $(cat token) --url http://host:80/a@b'""",
        "python train.py --credentials login.json --seed-key 12345678 --code ssh://git@host/repository",
        "python -c 'login(token=os.environ[name])'",
        "docker run -u 1000:1000 image",
        "python -u train.py -p 0.9 -P cosine -p=1e-3 -pretrained -p resnet50 -a ResNet50V2",
        "docker run -u 1000 -p 127.0.0.1:8080:80/tcp image",
        "psql -U me -p 5432",
        "mysql -u root -p runs",
        "python upload.py -u me -p data/params.yaml",
        "sh -c 'mkdir -p out && srun -p gpu_A100 pytest -p no:cacheprovider; python a.py --user me'",
        "python train.py --model Qwen2.5-0.5B-Instruct -p ViT-B-16-SigLIP2 name=EfficientNetV2LargeBackbone3",
    ],
)
def test_an_innocent_command_is_kept(command):
    words = shlex.split(command)
    assert Secrets([words], {}).mask_command(words) == words


@pytest.mark.parametrize(
    "name", ["OPENAI_KEY", "HF_TOKEN", "MYSQL_PWD", "GH_PAT", "AWS_ACCESS_KEY_ID", "SLACK_WEBHOOK_URL", "npm_token"]
)
def test_variables(name):
    secrets = Secrets(environment={name: 'quite"secret value'})
    printed = 'quite"secret value, {"a": "quite\\"secret value"}, ?a=quite%22secret%20value'
    assert secrets.mask(printed) == '***, {"a": "***"}, ?a=***'


def test_a_password_in_a_variables_url():
    assert Secrets(environment={"DATABASE_URL": "postgres://me:hunter22@db"}).mask("got hunter22") == "got ***"


@pytest.mark.parametrize("token", ["sk-proj-" + "aB3" * 8, "hf_" + "aB" * 17, "ghp_" + "a1" * 18, "AKIA" + "A7" * 8])
def test_well_known_shapes(token):
    assert Secrets(environment={}).mask(f"Incorrect key provided: {token}.") == "Incorrect key provided: ***."


def test_code_messages_and_paths_are_kept():
    environment = {
        "SECRET_DIR": "/srv/project",
        "PWD": "/srv/project",
        "DB_PASSWORD": "compilewatch",
        "MAX_TOKEN": "4096",
    }
    text = """/srv/project/.compilewatch/x.py, in compilewatch.engine: token = tokens[0]; key=self.blocks.0.key
        L['key'] == 'attention'; KeyError: 'layer1.weight'; next_token = logits2.argmax(); size 4096"""
    assert Secrets(environment=environment).mask(text) == text
    assert list(credentials_in(environment)) == ["DB_PASSWORD"]


@pytest.mark.parametrize("password", ["mismatch", "accuracy", "artifacts", "0123456789abcdef", "case_id", '","'])
def test_only_the_free_text_of_a_record_is_masked(password):
    def result(detail):
        outcome = Outcome(status="mismatch", detail=detail)
        return Result(stage="accuracy", case_id="0123456789abcdef", outcome=outcome, log="artifacts/0123456789abcdef")

    masked = Secrets(environment={"DB_PASSWORD": password}).mask_record(result(f"got {password}"))
    assert masked == result("got ***" if len(password) > 3 else f"got {password}")


def test_an_events_paths_are_kept():
    event = {"site": {"file": "/srv/project_17/net.py", "why": "got project_17"}}
    masked = Secrets(environment={"DB_PASSWORD": "project_17"}).mask_field("", event, is_text=True)
    assert masked == {"site": {"file": "/srv/project_17/net.py", "why": "got ***"}}
